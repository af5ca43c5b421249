// The loops that visit every id, in AssemblyScript. `npm run build:kernel` compiles them to WebAssembly.
// They allocate nothing: each caller lays out the memory and passes addresses.
export { enter, gather } from './diff';
export { splitLines } from './lines';
export { fullBucket, labelIds, pack, skip, suspectInLowerCase } from './pack';
