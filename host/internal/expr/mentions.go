package expr

import "slices"

// Mentions returns the top-level names that the update reads or writes, each once, in sorted order.
func (u *Update) Mentions() []string {
	if u == nil {
		return nil
	}
	var names []string
	for i := range u.actions {
		names = u.actions[i].appendAttributes(names)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
