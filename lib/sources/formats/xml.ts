import { Parser } from 'saxen';

/** Names have no namespace prefix. */
export interface XmlElement {
  readonly name: string;
  readonly attributes: Readonly<Record<string, string | undefined>>;
  readonly children: XmlElement[];
  text: string;
}

const ENTITIES: Readonly<Record<string, string>> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };

/** The parser's own decoder garbles a character above U+FFFF. */
function decoded(text: string): string {
  return text.replace(/&(?:#(x?[\da-f]+)|(\w+));/gi, (entity, code?: string, name?: string) =>
    code ? String.fromCodePoint(Number(`0${code}`)) : (ENTITIES[name!] ?? entity),
  );
}

function local(name: string): string {
  return name.slice(name.indexOf(':') + 1);
}

/** Gives `take` each element of that name with all that is inside it, and keeps none. */
export function eachElement(xml: string, wanted: string, take: (element: XmlElement) => void): void {
  const open: XmlElement[] = [];
  const addText = (text: string): void => {
    if (open.length > 0) open.at(-1)!.text += text;
  };
  new Parser()
    .on('openTag', (name, attributesOf) => {
      if (open.length === 0 && local(name) !== wanted) return;
      const pairs = Object.entries(attributesOf()).map(([key, value]) => [local(key), decoded(value)]);
      const element = { name: local(name), attributes: Object.fromEntries(pairs), children: [], text: '' };
      open.at(-1)?.children.push(element);
      open.push(element);
    })
    .on('closeTag', () => {
      const element = open.pop();
      if (element && open.length === 0) take(element);
    })
    .on('text', (text) => addText(decoded(text)))
    .on('cdata', addText)
    .parse(xml);
}
