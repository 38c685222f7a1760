//go:build cgo && linux && (amd64 || arm64)

package npu

import "github.com/sheaf/sheaf/device"

func (j *job) gather(k *device.Gather) {
	if !j.claim(k.Dst.Buffer, k.Src.Buffer, k.Index.Values.Buffer, k.Encoding.Scale.Buffer, k.Encoding.Bias.Buffer) {
		return
	}
	all := k.Index.Entries
	for t := range j.tiles(j.tile/product(lengths(k.Slice)...), lengths(all)...) {
		if e := j.check(t.index(&k.Index), t.first(all)); j.err == nil && k.Dst.Buffer != nil {
			j.gatherEntries(e, t.operand(k.Dst, all, dstSide), t.operand(k.Src, all, srcSide), k)
		}
	}
}

// gatherEntries gathers for some of the entries of k, whose operands start at dst and src.
func (j *job) gatherEntries(e *entries, dst, src device.Operand, k *device.Gather) {
	if e.skips() {
		j.zero(viewOf(dst, dstSide, e.index.Entries, k.Slice))
	}
	if e.count == 0 {
		return
	}
	out, table := j.own(e, dst, dstSide, k.Slice), j.tableOf(e, src, k.Slice, &k.Encoding)
	for t := range j.tiles(table.tileLimit(j.tile), lengths(k.Slice)...) {
		switch out, table := out.tile(t), table.tile(t); {
		case table.encoded() || dst.DType != src.DType:
			j.store(out, dst.DType, j.readRows(table))
		case e.skips():
			j.write(out, j.stage(table.rows))
		default:
			j.fill(out, func(l location) { j.read(l, table.rows) })
		}
	}
}
