package transfer

import "fmt"

// Observer is told how work goes, from several goroutines.
type Observer interface {
	// Begin starts a task of about total steps, or 0 if that is unknown. It ends the last.
	Begin(task string, total int64)
	Advance(steps int)
	Sayf(format string, args ...any)
}

// Plural is a count and its noun.
func Plural(count int64, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}
