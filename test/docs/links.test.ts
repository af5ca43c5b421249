import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { checkout } from '../../scripts/programs.js';

const manual = readdirSync(join(checkout, 'docs')).filter((name) => name.endsWith('.md'));
const PAGES = ['README.md', 'CHANGELOG.md', ...manual.map((name) => `docs/${name}`)];

const proseOf = (file) => readFileSync(file, 'utf8').replace(/^```.*?^```/gms, '');

/** As GitHub makes them from headings. */
const anchorsOf = (file) =>
  [...proseOf(file).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test.each(PAGES)('every link in %s leads to a file and a heading', (page) => {
  const here = join(checkout, page);
  const links = [...proseOf(here).matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, link]) => link);

  const broken = links.filter((link) => {
    const [path, anchor] = link.split('#');
    const file = path ? join(dirname(here), path) : here;
    return !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
  });

  expect(broken).toEqual([]);
});
