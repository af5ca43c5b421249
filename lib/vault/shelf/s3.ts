import type { S3Client } from '@aws-sdk/client-s3';
import {
  DeleteObjectCommand,
  GetBucketVersioningCommand,
  GetObjectCommand,
  PutObjectCommand,
  paginateListObjectsV2,
} from '@aws-sdk/client-s3';
import { mapAtOnce } from '../../contract/at-once.js';
import { CohortSyncError, toError } from '../../contract/errors.js';
import { statusOf } from '../../sources/aws.js';
import { newS3Client, parseS3Url } from '../../sources/places/s3-store.js';
import type { Shelf } from './shelf.js';

const TIMEOUT_SECONDS = 20;
const REMOVED_AT_ONCE = 16;

/** One for the process, so that a push does not pay for a new connection. */
let shared: S3Client | undefined;

/** It needs s3:ListBucket, s3:GetObject, s3:PutObject, s3:DeleteObject and s3:GetBucketVersioning. */
export function s3Shelf(url: string): Shelf {
  const client = (shared ??= newS3Client(TIMEOUT_SECONDS));
  const { bucket: Bucket, key } = parseS3Url(url);
  const root = key.replace(/([^/])$/, '$1/');
  return {
    get: async (name) => {
      try {
        const { Body } = await client.send(new GetObjectCommand({ Bucket, Key: root + name }));
        const bytes = await Body!.transformToByteArray();
        return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
      } catch (error) {
        if (statusOf(error) === 404 && toError(error).name !== 'NoSuchBucket') return undefined;
        throw error;
      }
    },
    put: async (name, Body) => {
      await client.send(new PutObjectCommand({ Bucket, Key: root + name, Body }));
    },
    list: async (folder) => {
      const names: string[] = [];
      for await (const { Contents = [] } of paginateListObjectsV2(
        { client },
        { Bucket, Prefix: root + folder },
      ))
        names.push(...Contents.map(({ Key }) => Key!.slice(root.length)));
      return names.sort();
    },
    remove: async (names) => {
      await mapAtOnce(names, REMOVED_AT_ONCE, (name) =>
        client.send(new DeleteObjectCommand({ Bucket, Key: root + name })),
      );
    },
    assertErasable: async () => {
      const { Status } = await client.send(new GetBucketVersioningCommand({ Bucket }));
      if (!Status) return;
      throw new CohortSyncError(
        'VaultUnavailable',
        `The bucket ${Bucket} has had versioning, so it would keep erased ids. Give the vault a bucket without it.`,
      );
    },
  };
}
