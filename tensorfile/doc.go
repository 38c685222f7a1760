// Package tensorfile reads .npy, .npz and safetensors files, and writes .npy and
// safetensors files.
//
// [Open] tells the format from a file's contents. It takes .npy of versions 1 to
// 3 in either byte order and in C or Fortran order, .npz plain or compressed, and
// safetensors, as one file or as shards behind an index such as
// model.safetensors.index.json.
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
//   - rank: 12
//   - the header of a .npy file: 1 MiB
//   - a safetensors header, an index, or all the headers of an .npz file: 100 MB
//   - shards behind one index: 10,000
//   - an inflated .npz member, or all that comes from a pipe: 4 GiB, or 1 GiB on
//     a 32-bit machine
//
// Errors name the file and the cause, and quote any text that came from the file.
//
// # Why not a library
//
// The zip and JSON layers are the standard library's, and the rest is parsed here.
// Of the Go libraries, sbinet/npyio copies all data through an io.Reader, and
// nlpodyssey/safetensors refuses a whole file for one dtype that it does not know.
package tensorfile
