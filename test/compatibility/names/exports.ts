import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { API, type Checker, ModuleKind, SymbolFlags, type Type } from 'typescript/sync';

const ENTRY_POINTS = ['.', './client', './cdk'];
/** Deep enough for `CohortStatus.held.rows.read`. */
const MAX_DEPTH = 3;

/** The members of a type and the strings that it allows, without those that it has from other packages. */
function namesIn(checker: Checker, root: string, type: Type, path: string, depth: number): string[] {
  if (type.isUnionType()) return type.getTypes().flatMap((part) => namesIn(checker, root, part, path, depth));
  if (type.isStringLiteralType()) return [`${path} = ${type.value}`];
  if (depth === MAX_DEPTH) return [];
  return (
    checker
      .getPropertiesOfType(type)
      .filter(({ name }) => /^[a-z]/i.test(name))
      // A member of a mapped type, such as a setting, has no declaration.
      .filter(({ declarations }) => declarations.every(({ path: file }) => file.startsWith(`${root}/dist/`)))
      .flatMap((member) => [
        `${path}.${member.name}`,
        ...namesIn(checker, root, checker.getTypeOfSymbol(member), `${path}.${member.name}`, depth + 1),
      ])
  );
}

/** What a program gets when it imports the package by its name. */
function valuesOf(root: string, entryPoint: string): string[] {
  const script = `console.log(JSON.stringify(Object.keys(await import('cohort-sync${entryPoint.slice(1)}'))))`;
  const output = execFileSync(process.execPath, ['--input-type=module', '--eval', script], { cwd: root });
  return JSON.parse(String(output)).map((name: string) => `value ${name}`);
}

/** The values and types that each entry point exports, with their public methods and props. */
export function exportNames(root: string): string[] {
  const { exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const files = ENTRY_POINTS.map((entryPoint) => join(root, exports[entryPoint].types));
  const api = new API({ cwd: root });
  try {
    const program = api.createProgram(files, {
      module: ModuleKind.NodeNext,
      strict: true,
      skipLibCheck: true,
    });
    const { checker } = program.getProject();
    return ENTRY_POINTS.flatMap((entryPoint, at) => {
      const module = checker.getSymbolAtLocation(program.getSourceFile(files[at]!)!)!;
      const types = checker.getExportsOfModule(module).flatMap((exported) => {
        const symbol = exported.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
        const path = `type ${exported.name}`;
        return [path, ...namesIn(checker, root, checker.getDeclaredTypeOfSymbol(symbol), path, 0)];
      });
      return [...valuesOf(root, entryPoint), ...types].map(
        (name) => `cohort-sync${entryPoint.slice(1)}: ${name}`,
      );
    });
  } finally {
    api.close();
  }
}
