import { expect, test } from 'vitest';
import { ReplyParser } from '../../lib/redis/replies.js';

function parse(...pieces: Buffer[]) {
  const replies: unknown[] = [];
  const parser = new ReplyParser((reply) => replies.push(reply));
  const arrived = Buffer.alloc(20_000);
  for (const piece of pieces) {
    parser.feed(arrived, piece.copy(arrived));
    arrived.fill('\n');
  }
  return replies;
}

test('replies are the same wherever the network cuts them', () => {
  const sent = Buffer.from(
    '+OK\r\n:0\r\n:-12\r\n:1798761600000\r\n$-1\r\n*-1\r\n*0\r\n$0\r\n\r\n$4\r\n\r\né\r\n-ERR né\r\n*2\r\n*2\r\n:1\r\n-NO\r\n*1\r\n$1\r\n0\r\n',
  );
  const error = (message: string) => expect.objectContaining({ name: 'ReplyError', message });
  const expected = [
    'OK',
    0,
    -12,
    1_798_761_600_000,
    null,
    null,
    [],
    Buffer.alloc(0),
    Buffer.from('\r\né'),
    error('ERR né'),
    [[1, error('NO')], [Buffer.from('0')]],
  ];
  for (let cut = 0; cut <= sent.length; cut++)
    expect(parse(sent.subarray(0, cut), sent.subarray(cut))).toEqual(expected);
  expect(parse(...Array.from(sent, (byte) => Buffer.of(byte)))).toEqual(expected);
});

test('long strings keep their own bytes', () => {
  const strings = [5000, 16_368, 16_369].map((length, n) => Buffer.alloc(length, n + 1));
  const pieces = strings.flatMap((string) => [
    Buffer.from(`$${string.length}\r\n`),
    string,
    Buffer.from('\r\n'),
  ]);
  expect(parse(...pieces).map((reply, n) => strings[n].equals(reply))).toEqual([true, true, true]);
});

test('a server that is not Redis is a fault', () => {
  expect(() => parse(Buffer.from('HTTP/1.1 400 Bad Request\r\n'))).toThrow('does not answer as Redis does');
});
