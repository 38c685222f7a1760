// Indexed writes the assembly for the kernels that have an index, whose Go loops are in
// ../indexed.go. With the argument "convert" it writes the casts, decoders and transposes instead.
//
// Each routine is described once, for a small abstract machine, and so AVX2 and
// NEON have the same fast paths.
package main

import (
	"os"
	"slices"
)

func main() {
	family, emit := "indexed", indexing
	if slices.Contains(os.Args, "convert") {
		family, emit = "convert", converting
		declareConverting("../convert_decl.go")
	}
	for arch, m := range map[string]machine{"amd64": new(avx2), "arm64": new(neon)} {
		emit(m)
		m.write("../" + family + "_" + arch + ".s")
	}
}

func indexing(m machine) {
	resolve(m, 4)
	resolve(m, 8)
	for _, size := range []int{1, 2, 4, 8} {
		pick(m, size, false)
	}
	pick(m, 4, true)
	pick(m, 8, true)
	for _, valueSize := range []int{4, 8} {
		for _, size := range []int{1, 2, 4, 8} {
			take(m, size, valueSize, false)
		}
		take(m, 4, valueSize, true)
		take(m, 8, valueSize, true)
		takeRows(m, valueSize)
		addRun(m, f32, valueSize)
		for _, t := range []dtype{f16, bf16, f32, f64} {
			sumBags(m, add, t, valueSize)
		}
		sumBags(m, addWeighted, f32, valueSize)
	}
	move(m)
	streamRows(m)
	for _, t := range []dtype{f16, bf16, f32, f64} {
		for _, op := range []op{add, addWeighted, multiply, minimum, maximum} {
			combine(m, op, t)
		}
	}
	combine(m, add, i32)
	combine(m, add, i64)
	combine(m, multiply, i32)
	for _, t := range []dtype{i32, u32, i64} {
		combine(m, minimum, t)
		combine(m, maximum, t)
	}
	drain(m, "Bytes", i64)
	drain(m, string(f16), f16)
	drain(m, string(bf16), bf16)
	quotients(m, f32)
	quotients(m, f64)
	adagrad(m, f32)
	adagrad(m, f64)
	combine(m, addDivided, f32)
	for _, t := range []dtype{f16, bf16, f32} {
		multiplyRows(m, t)
		argmax(m, t)
	}
}
