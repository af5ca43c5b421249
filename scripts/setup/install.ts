import { spawnSync } from 'node:child_process';
import { relative } from 'node:path';
import { checkout, findPrograms, toolsFolder } from '../programs.js';

/** A program from outside npm, with its packages for each package manager that has it. */
export interface Requirement {
  name: string;
  isMet: () => boolean;
  apt?: string[];
  brew?: string[];
  conda?: [string, ...string[]];
  /** For what no package manager installs with a list of names alone. */
  own?: () => Installer;
  /** What happens without it, if the script can go on. */
  otherwise?: string | undefined;
}

interface Installer {
  manager: string;
  line: string;
}

function aptInstaller(packages: string[]): Installer {
  const apt = process.getuid?.() === 0 ? 'apt-get' : 'sudo apt-get';
  return { manager: 'apt-get', line: `${apt} update; ${apt} install -y ${packages.join(' ')}` };
}

function brewInstaller(packages: string[]): Installer {
  return { manager: 'brew', line: `brew install ${packages.join(' ')}` };
}

function condaInstaller(packages: NonNullable<Requirement['conda']>): Installer {
  const prefix = `./${relative(checkout, toolsFolder)}/${packages[0].split('=')[0]}`;
  return {
    manager: 'micromamba',
    line: `micromamba create -q -y -p ${prefix} --override-channels -c conda-forge ${packages.join(' ')}`,
  };
}

/**
 * Meets a requirement with the first package manager here that can, and says so before it tries.
 * If none can, it prints the line to run and returns whether the script can go on.
 */
export function ensure({ name, isMet, apt, brew, conda, own, otherwise }: Requirement): boolean {
  if (isMet()) return true;
  const installers = [
    apt && aptInstaller(apt),
    brew && brewInstaller(brew),
    conda && condaInstaller(conda),
    own?.(),
  ].filter((installer) => installer !== undefined);

  let firstFailed: Installer | undefined;
  for (const installer of installers) {
    if (findPrograms(installer.manager).length === 0) continue;
    console.error(`${name} is missing. Installing it with: ${installer.line}`);
    const { status } = spawnSync(installer.line, { shell: true, cwd: checkout, stdio: 'inherit' });
    if (isMet()) return true;
    // One that succeeded has too old a version, so running it again would not help.
    if (status !== 0) firstFailed ??= installer;
  }

  const { manager, line } = firstFailed ?? installers.at(-1)!;
  console.error(`${name} could not be installed. Run this line, which needs ${manager}, and try again:`);
  console.error(`  ${line}`);
  if (otherwise) console.error(otherwise);
  return otherwise !== undefined;
}
