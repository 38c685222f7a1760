// Package tensorfile reads .npy, .npz, safetensors and GGUF files, and writes .npy
// and safetensors files.
//
// [Open] tells the format from a file's contents. It takes .npy of versions 1 to
// 3 in either byte order and in C or Fortran order; .npz, plain or compressed;
// safetensors, as one file or as shards behind an index such as
// model.safetensors.index.json; and GGUF of versions 2 and 3, whole or split.
// A quantised or float8 tensor comes as bytes, with an [Entry.Format] to decode them by.
//
// Uncompressed data in the host's byte order is mapped and used where it lies,
// aligned or not, so only the pages that an op touches are ever read. Other data
// is loaded when it is first asked for, as is everything where mapping fails.
//
// # Limits
//
// A file is refused, before any large allocation, if it is cut short, if its
// lengths or offsets disagree with each other, or if it is past one of these:
//
//   - rank: 12 for a tensor to be read, and 64 for its safetensors or GGUF file to open
//   - the header of a .npy file: 1 MiB
//   - a safetensors or GGUF header, an index, or all the headers of an .npz file: 100 MB
//   - tensors in an index or a GGUF file: 2,000,000
//   - shards behind one index, or parts of a GGUF file: 10,000
//   - an inflated .npz member, or all that comes from a pipe: 4 GiB, or 1 GiB on
//     a 32-bit machine
//
// Errors name the file and the cause, and quote any text that came from the file.
//
// # Why not a library
//
// Zip archives and JSON values are the standard library's work, and the rest is parsed here.
// Of the Go libraries, sbinet/npyio copies all data through an io.Reader, and
// nlpodyssey/safetensors refuses a whole file for one dtype that it does not know.
// Those for GGUF give offsets or an io.Reader, and no mapped data.
package tensorfile
