// Package key builds storage keys whose byte order is DynamoDB's order.
//
// A row's key is a partition and a sort key. The first byte of a sort key says what the row is: ItemPrefix for an
// item, anything else for an entry of an index. Key attributes come in as value.Value.Bytes.
package key

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"
)

// ItemPrefix starts the sort key of every item.
const ItemPrefix = 0x00

// MaxPrefix is the greatest first byte of a sort key.
const MaxPrefix = 250

const (
	// spreadSize is how much of its digest leads a partition that is short enough to be kept whole.
	spreadSize = 4
	// maxPlainTie is how much of an item's sort key an index entry keeps in order.
	maxPlainTie = 128
)

// A component of an index's sort key ends with escape, terminator. A zero byte within it becomes escape, escapedZero.
const (
	escape      = 0x00
	terminator  = 0x01
	escapedZero = 0xff
)

// Partition returns the partition for the given hash attributes. It has at most 32 bytes, of which the first four
// are evenly spread, and different parts give different partitions.
func Partition(parts ...string) []byte {
	var buffer [128]byte
	joined := buffer[:0]
	for _, part := range parts {
		joined = append(binary.AppendUvarint(joined, uint64(len(part))), part...)
	}
	digest := sha256.Sum256(joined)
	// Only a digest has the full length, so the two forms never collide.
	if spreadSize+len(joined) >= len(digest) {
		return digest[:]
	}
	return append(digest[:spreadSize], joined...)
}

// ItemSort returns an item's sort key. rangeBytes is empty if the table has no range key.
func ItemSort(rangeBytes string) []byte {
	return append(append(make([]byte, 0, 1+len(rangeBytes)), ItemPrefix), rangeBytes...)
}

// IndexSort returns the sort key of an item's entry in an index. Entries sort by rangeParts, and then by the item's
// own key, which makes them unique. itemPartition is nil for a local index.
func IndexSort(prefix byte, rangeParts []string, itemPartition, itemSort []byte) []byte {
	tieSize := 1 + len(itemPartition) + min(len(itemSort), maxPlainTie+sha256.Size)
	sort := components(prefix, rangeParts, tieSize)
	sort = append(append(sort, byte(len(itemPartition))), itemPartition...)
	if len(itemSort) <= maxPlainTie {
		return append(sort, itemSort...)
	}
	digest := sha256.Sum256(itemSort)
	return append(append(sort, itemSort[:maxPlainTie]...), digest[:]...)
}

// After returns the smallest sort key that is greater than sort.
func After(sort []byte) []byte {
	after := make([]byte, len(sort)+1)
	copy(after, sort)
	return after
}

// components returns the prefix and the terminated parts, with room for spare more bytes.
func components(prefix byte, parts []string, spare int) []byte {
	size := 1 + spare
	for _, part := range parts {
		size += len(part) + 2
	}
	sort := append(make([]byte, 0, size), prefix)
	for _, part := range parts {
		sort = append(appendEscaped(sort, part), escape, terminator)
	}
	return sort
}

func appendEscaped(dst []byte, part string) []byte {
	for {
		before, after, found := strings.Cut(part, "\x00")
		if dst = append(dst, before...); !found {
			return dst
		}
		dst, part = append(dst, escape, escapedZero), after
	}
}
