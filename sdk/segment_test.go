package sdk

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"
)

func TestBoundsAgreeWithSegmentOf(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, count := range []int{1, 2, 3, 7, 64, 256, 65536, MaxSegments} {
		partitions := [][]byte{{0}, bytes.Repeat([]byte{0xff}, MaxPartitionBytes)}
		for range 200 {
			// The keys on either side of a border, at every length.
			start, _ := Segment{Index: random.IntN(count), Count: count}.Bounds()
			lead := binary.BigEndian.Uint32(append(start, 0, 0, 0, 0))
			for _, near := range []uint32{lead - 1, lead, lead + 1} {
				partition := append(binary.BigEndian.AppendUint32(nil, near), byte(random.Uint32()))
				for length := range partition {
					partitions = append(partitions, partition[:length+1])
				}
			}
		}
		for _, partition := range partitions {
			segment := Segment{Index: SegmentOf(partition, count), Count: count}
			if start, end := segment.Bounds(); bytes.Compare(partition, start) < 0 || bytes.Compare(partition, end) >= 0 {
				t.Fatalf("%x is in %+v, which spans %x to %x", partition, segment, start, end)
			}
		}
	}
}
