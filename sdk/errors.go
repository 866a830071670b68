package sdk

import "github.com/extenddb-go/extenddb/sdk/internal/transport"

// These errors, wrapped or not, say that a call had no effect and never will. Derived writes
// are the one exception: see [DerivedWrite]. Return one only when that is certain.
var (
	// ErrInvalid means that the request breaks the contract.
	ErrInvalid = transport.ErrInvalid
	// ErrNoSpace means that a space was never made, or was dropped.
	ErrNoSpace = transport.ErrNoSpace
	// ErrStaleEpoch means that a commit names an epoch below its space's.
	ErrStaleEpoch = transport.ErrStaleEpoch
	// ErrOutsideSegment means that a scan resumes from a key of another segment.
	ErrOutsideSegment = transport.ErrOutsideSegment
	// ErrAborted means that the call lost to concurrent work, and may be sent again as it is.
	// It is not for an unreachable database, as the host retries it until its deadline.
	ErrAborted = transport.ErrAborted
)

// NoEffect reports whether err says that its call had no effect and never will.
func NoEffect(err error) bool { return transport.NoEffect(err) }
