package faults

import (
	"strings"
	"testing"
)

func TestALongOutageCanStillBeChecked(t *testing.T) {
	t.Parallel()
	for seen, want := range map[int]string{0: "", -1: "no order"} {
		var o objects[int]
		now := int64(0)
		for range 1000 {
			object, serial := o.next()
			now++
			o.record(object, reply{outcome: unknown, begin: now, end: never}, func(int) (bool, int) { return true, serial })
		}
		err := o.verify(func(object int) outcome {
			now++
			o.recordRead(object, reply{outcome: done, begin: now, end: now}, seen)
			return done
		})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("after reads of %d the checker said %v, and should have said %q", seen, err, want)
		}
	}
}
