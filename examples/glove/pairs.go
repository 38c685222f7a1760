package main

import (
	"math"

	"github.com/sheaf/sheaf/examples/internal/words"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

const (
	window    = 5   // tokens on each side that count as context
	fullCount = 100 // a pair that is seen less often weighs less
)

// pairs lists each word's distinct contexts, as a sparse matrix in CSR form.
type pairs struct {
	offsets  *tensor.Tensor // word w has the pairs from offsets[w] up to offsets[w+1]
	contexts *tensor.Tensor // the other word of each pair; a prepared index

	negatedTargets *tensor.Tensor // -log(1+count)
	weights        *tensor.Tensor // (count/fullCount)^¾, at most 1
}

// countPairs counts how often each word stands near each other.
func countPairs(j *job, text *words.Corpus) (p pairs) {
	vocabulary := len(text.Words)
	keys, counts := countKeys(j, pairKeys(text), vocabulary*vocabulary)
	centres, contexts := make([]int32, len(keys)), make([]int32, len(keys))
	negatedTargets, weights := make([]float32, len(keys)), make([]float32, len(keys))
	for i, key := range keys {
		centres[i], contexts[i] = int32(key/int64(vocabulary)), int32(key%int64(vocabulary))
		count := float64(counts[i])
		root := math.Sqrt(min(count/fullCount, 1)) // unlike Pow, exact on every processor
		negatedTargets[i], weights[i] = -float32(math.Log(1+count)), float32(root*math.Sqrt(root))
	}
	// The keys are sorted, so each word's pairs are together already.
	order, place, offsets, err := ops.Group(j.s, upload(j, centres), vocabulary)
	order.Free()
	place.Free()
	p.offsets = j.keep(offsets, err)
	p.contexts = j.keep(ops.Prepare(j.s, upload(j, contexts), vocabulary))
	p.negatedTargets, p.weights = upload(j, negatedTargets), upload(j, weights)
	return p
}

// pairKeys returns word*vocabulary + context for every two tokens within the window.
func pairKeys(text *words.Corpus) []int64 {
	vocabulary := int64(len(text.Words))
	keys := make([]int64, 0, 2*window*len(text.Tokens))
	for i, a := range text.Tokens {
		for _, b := range text.Tokens[max(i-window, 0):i] {
			keys = append(keys, int64(a)*vocabulary+int64(b), int64(b)*vocabulary+int64(a))
		}
	}
	return keys
}

// countKeys returns the distinct keys, rising, and how often each occurs. The bound
// costs nothing, however large it is.
func countKeys(j *job, keys []int64, bound int) (distinct, counts []int64) {
	values, inverse, count, err := ops.Unique(j.s, upload(j, keys), bound)
	defer values.Free()
	defer inverse.Free()
	n := download[int64](j, j.keep(count, err))
	if j.err != nil {
		return nil, nil
	}
	ones := j.check(upload(j, []int64{1}).Expand(len(keys)))
	counts = download[int64](j, j.keep(ops.GatherGrad(j.s, []int{int(n[0])}, inverse, ones, 0)))
	distinct = download[int64](j, j.check(values.Slice(0, 0, int(n[0]))))
	if j.err != nil {
		return nil, nil
	}
	return distinct, counts
}
