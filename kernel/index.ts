// The loops that visit every id, in AssemblyScript. `npm run build:kernel` compiles them to WebAssembly.
// They allocate nothing: each caller lays out the memory and passes addresses.
export { decodeAll } from './codec';
export { enter, gather } from './diff';
export { fullBucket, labelIds, pack, skip, suspectInLowerCase } from './pack';
export { takeRows } from './rows';
export { advance, collect, enlist, sample } from './sets';
