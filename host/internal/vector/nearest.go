package vector

import (
	"math"
	"slices"
	"sort"
)

// The distance functions.
const (
	Cosine     = "COSINE"
	Euclidean  = "EUCLIDEAN"
	DotProduct = "DOT_PRODUCT"
)

// Match is a candidate with its score.
type Match[T any] struct {
	Candidate T
	Score     float64
}

// Nearest keeps the best few of the candidates that it is offered. Of equals it keeps the earlier.
type Nearest[T any] struct {
	// Best is in order, the nearest first.
	Best []Match[T]

	function string
	query    []float64
	// squares is the square of the query's length.
	squares float64
	most    int
}

// NewNearest returns a search for at most the given number of candidates.
func NewNearest[T any](function string, query Vector, most int) *Nearest[T] {
	n := &Nearest[T]{function: function, query: make([]float64, query.Len()), most: most}
	for i := range n.query {
		n.query[i] = query.at(i)
		n.squares += n.query[i] * n.query[i]
	}
	return n
}

// Offer considers a candidate, whose vector has the query's dimensions.
func (n *Nearest[T]) Offer(v Vector, candidate T) {
	score := n.score(v)
	place := sort.Search(len(n.Best), func(i int) bool {
		if n.function == DotProduct {
			return score > n.Best[i].Score
		}
		return score < n.Best[i].Score
	})
	if place < n.most {
		n.Best = slices.Insert(n.Best[:min(len(n.Best), n.most-1)], place, Match[T]{candidate, score})
	}
}

// score computes in 64 bits, where no sum of 32-bit products overflows.
func (n *Nearest[T]) score(v Vector) float64 {
	var product, squares, apart float64
	for i, q := range n.query {
		x := v.at(i)
		product, squares, apart = product+x*q, squares+x*x, apart+(x-q)*(x-q)
	}
	switch {
	case n.function == DotProduct:
		return product
	case n.function == Euclidean:
		return math.Sqrt(apart)
	case squares == 0 || n.squares == 0:
		return 1 // A vector without direction is neither like nor unlike another.
	}
	return min(max(1-product/math.Sqrt(squares*n.squares), 0), 2)
}
