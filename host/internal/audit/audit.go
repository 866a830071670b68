// Package audit records who changed what, and who was refused.
package audit

import (
	"cmp"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	// Anyone can be refused, so anyone could otherwise fill the disk.
	maxDenialsPerSecond = 100
	maxFieldBytes       = 1024
)

// Actor is where a request came from.
type Actor struct {
	RequestID, Source string
	// Principal is an ARN, and empty until the signature is verified.
	Principal string
	KeyID     string
}

// Operator is whoever runs a command in the server's data folder.
var Operator = Actor{Source: "local", Principal: "operator"}

// Log is the audit log.
type Log struct {
	logger hclog.Logger

	// Strangers have an allowance of their own, or they could crowd the others out of the log.
	strangers, principals allowance
}

// allowance counts the denials of one second.
type allowance struct {
	mu              sync.Mutex
	second          int64
	denials, missed int
}

// New returns a log that writes at the level info.
func New(logger hclog.Logger) *Log { return &Log{logger: logger} }

// Changed records an attempt to change something, which failed unless failure is empty. Details
// are pairs of a name and a value.
func (l *Log) Changed(by Actor, action, resource, failure string, details ...any) {
	l.logger.Info("change", append(by.fields("action", action, "resource", clip(resource), "outcome", clip(cmp.Or(failure, "ok"))), details...)...)
}

// Denied records a request that failed authentication or authorization.
func (l *Log) Denied(by Actor, action, reason string) {
	allowed := &l.principals
	if by.Principal == "" {
		allowed = &l.strangers
	}
	if missed, admitted := allowed.admit(time.Now().Unix()); admitted {
		l.logger.Info("denial", by.fields("action", action, "reason", clip(reason), "unlogged_before", missed)...)
	}
}

func (a *allowance) admit(second int64) (missed int, admitted bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if second != a.second {
		a.second, a.denials = second, 0
	}
	if a.denials++; a.denials > maxDenialsPerSecond {
		a.missed++
		return 0, false
	}
	missed, a.missed = a.missed, 0
	return missed, true
}

func (a Actor) fields(more ...any) []any {
	return append([]any{"request_id", a.RequestID, "source", a.Source, "principal", a.Principal, "key_id", clip(a.KeyID)}, more...)
}

// clip also keeps a client's text on one line.
func clip(text string) hclog.Quote { return hclog.Quote(text[:min(len(text), maxFieldBytes)]) }
