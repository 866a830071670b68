package gateway

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/extenddb-go/extenddb/sdk"
)

// SegmentOf returns which of count equal token ranges holds a partition.
func SegmentOf(partition []byte, count int) int {
	index, _ := bits.Mul64(uint64(Token(partition))^1<<63, uint64(count))
	return int(index)
}

// TokenRange returns the lowest and the highest token of a segment.
func TokenRange(segment sdk.Segment) (first, last int64) {
	start := func(index int) int64 {
		offset, _ := bits.Div64(uint64(index), uint64(segment.Count-1), uint64(segment.Count))
		return int64(offset ^ 1<<63)
	}
	if segment.Index == segment.Count-1 {
		return start(segment.Index), math.MaxInt64
	}
	return start(segment.Index), start(segment.Index+1) - 1
}

// Token returns the place of a partition under Murmur3Partitioner. Cassandra's hash treats the
// last bytes as signed, so the usual MurmurHash3 libraries differ, and gocql's is internal.
func Token(partition []byte) int64 {
	const c1, c2 = 0x87c37b91114253d5, 0x4cf5ad432745937f
	mix1 := func(k uint64) uint64 { return bits.RotateLeft64(k*c1, 31) * c2 }
	mix2 := func(k uint64) uint64 { return bits.RotateLeft64(k*c2, 33) * c1 }

	var h1, h2 uint64
	rest := partition
	for ; len(rest) >= 16; rest = rest[16:] {
		h1 = (bits.RotateLeft64(h1^mix1(binary.LittleEndian.Uint64(rest)), 27)+h2)*5 + 0x52dce729
		h2 = (bits.RotateLeft64(h2^mix2(binary.LittleEndian.Uint64(rest[8:])), 31)+h1)*5 + 0x38495ab5
	}
	var tail [2]uint64
	for i, b := range rest {
		tail[i/8] ^= uint64(int8(b)) << (i % 8 * 8)
	}
	h1 ^= mix1(tail[0]) ^ uint64(len(partition))
	h2 ^= mix2(tail[1]) ^ uint64(len(partition))
	h1 += h2
	h2 += h1

	token := int64(avalanche(h1) + avalanche(h2))
	if token == math.MinInt64 {
		return math.MaxInt64 // The lowest token marks the ring's start, and no partition has it.
	}
	return token
}

func avalanche(h uint64) uint64 {
	h = (h ^ h>>33) * 0xff51afd7ed558ccd
	h = (h ^ h>>33) * 0xc4ceb9fe1a85ec53
	return h ^ h>>33
}
