package words

import (
	"cmp"
	"math"
	"slices"
)

// nearest returns the common words whose vectors make the least angle with that of query.
func (c *Corpus) nearest(vectors []float32, query int32) []string {
	const neighbours = 6
	width := len(vectors) / len(c.Words)
	row := func(id int) []float32 { return vectors[id*width:][:width] }
	var ids []int
	scores := make([]float64, len(c.Words))
	for id, count := range c.Counts {
		if count >= minCount && id != int(query) {
			ids = append(ids, id)
			scores[id] = dot(row(id), row(int(query))) / math.Sqrt(dot(row(id), row(id)))
		}
	}
	slices.SortStableFunc(ids, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	var words []string
	for _, id := range ids[:min(len(ids), neighbours)] {
		words = append(words, c.Words[id])
	}
	return words
}

func dot(a, b []float32) (sum float64) {
	for i := range a {
		sum += float64(a[i]) * float64(b[i])
	}
	return sum
}
