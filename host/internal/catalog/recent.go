package catalog

import (
	"context"

	"github.com/extenddb-go/extenddb/host/internal/fresh"
	"github.com/extenddb-go/extenddb/host/internal/schema"
)

// Recent hands out definitions of a bounded age. A Lookup's may be outdated for as long as nobody
// writes, which will not do for a table's policy.
type Recent struct {
	tables *fresh.Cache[tableName, *schema.Table]
}

// NewRecent returns an empty cache.
func NewRecent(c *Catalog) *Recent {
	return &Recent{fresh.NewCache(maxCachedTables, func(ctx context.Context, name tableName) (*schema.Table, error) {
		return c.Load(ctx, name.account, name.name)
	})}
}

// Table returns a live table's definition as it was at most fresh.Lifetime ago.
func (r *Recent) Table(ctx context.Context, account, name string) (*schema.Table, error) {
	return r.tables.Get(ctx, tableName{account, name})
}
