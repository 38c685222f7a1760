// Package plan turns each of the device interface's kernels into launches of the
// CUDA kernels. It chooses among them, sizes their grids and scratch memory, and
// fills in their parameters, whose types mirror the C++ structs field by field.
//
// # Scatters
//
// A scatter, or the gradient of a gather or of bags, takes the first method that
// suits it. The function that tests each condition gives its thresholds and their reasons.
//
//	Method       Condition                                           Launches
//	atomics      a sum of 32-bit or 64-bit integers whose targets    a check or the zeros, and one
//	             stay in the cache
//	directTiles  single elements, few for each line of the index     a check if in place, and one
//	stagedLines  one index for the elements of many lines that       a sort, its bounds, and one
//	             fit in shared memory
//	pulledLines  one index for the rows or elements of many lines    a sort, its bounds, and one
//	buckets      a sum of floats into at most 262,144 rows of up     two
//	             to 4 elements
//	sortedTiles  very many elements or narrow rows                   a sort by tile, its bounds, and two
//	sortedRows   anything                                            a sort, perhaps the zeros, and one
//
// Means, and bags that need a launch to find each entry's bag, take no tiles. A prepared index
// takes neither tiles nor buckets, and leaves only the last launch. A training step takes sortedRows.
//
// In sortedRows a thread takes its columns of each run, or a warp takes several runs of wide slices
// as one stream; see chooseStreams. Either way a hot run, which is a long one, has whole blocks.
//
// # Sorts
//
// A sort orders entries by their place in the table, stably. Its result is a grouping,
// which lies in scratch memory or, after Prepare, in the prepared index.
//
//	Method      Entries             Launches
//	rankSort    up to 4,096         one, which compares every pair
//	fusedSort   up to 393,216       one, which holds all the passes of a radix sort
//	passSort    more, or by tile    a memset, the keys, one for every 8 bits, and the runs
//
// # Bags
//
// A bag goes to a group of lanes unless it is long, which leastLong decides from the
// call's sizes. Only the card knows the offsets, so it must find the long bags itself.
//
//	Method        Condition                            Launches
//	onlyLongBags  all bags have one, long length       one
//	noLongBags    no bag can be long                   one
//	scannedBags   few bags, which blocks look through  one
//	listedBags    anything                             the list, and one
//
// Where bad offsets could keep that one launch busy for long, another checks them first.
package plan
