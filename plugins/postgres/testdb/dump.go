package testdb

import (
	"context"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5"
)

const userSchemas = `(SELECT oid FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema')`

// unknownObjects lists what schemaStatements would leave out.
const unknownObjects = `
	SELECT oid::regclass::text FROM pg_class WHERE relnamespace IN ` + userSchemas + ` AND relkind NOT IN ('r', 'i')
	UNION ALL SELECT tgname::text FROM pg_trigger WHERE NOT tgisinternal`

const schemaStatements = `
	WITH tables AS (SELECT * FROM pg_class WHERE relnamespace IN ` + userSchemas + ` AND relkind = 'r')
	SELECT statement FROM (
		SELECT 1, format('CREATE SCHEMA %I', nspname) FROM pg_namespace WHERE oid IN ` + userSchemas + ` AND nspname <> 'public'
		UNION ALL SELECT 2, format('CREATE %sTABLE %s (%s)%s', CASE relpersistence WHEN 'u' THEN 'UNLOGGED ' END, t.oid::regclass,
			(SELECT string_agg(concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
					'DEFAULT ' || pg_get_expr(adbin, adrelid), CASE WHEN attnotnull THEN 'NOT NULL' END), ', ' ORDER BY attnum)
				FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
				WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped),
			' WITH (' || array_to_string(reloptions, ', ') || ')') FROM tables t
		UNION ALL SELECT 3, format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))
			FROM pg_constraint WHERE conrelid IN (SELECT oid FROM tables) AND contype <> 'n'
		UNION ALL SELECT 4, pg_get_indexdef(indexrelid) FROM pg_index
			WHERE indrelid IN (SELECT oid FROM tables) AND indexrelid NOT IN (SELECT conindid FROM pg_constraint)
		UNION ALL SELECT 5, pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace IN ` + userSchemas + `
	) s (step, statement) ORDER BY step, statement COLLATE "C"`

// rowQueries gives, for each table, a query for its INSERT statements.
const rowQueries = `
	SELECT format('SELECT (%L || concat_ws(%L, %s) || %L) COLLATE "C" FROM %s ORDER BY 1',
		format('INSERT INTO %s VALUES (', c.oid::regclass), ', ',
		string_agg(format('quote_nullable(%I)', attname), ', ' ORDER BY attnum), ')', c.oid::regclass)
	FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
	WHERE relnamespace IN ` + userSchemas + ` AND relkind = 'r'
	GROUP BY c.oid ORDER BY c.oid::regclass::text COLLATE "C"`

// Dump writes one snapshot of a database's schemas, tables, indexes, routines and rows as SQL.
// It reads the server's catalogs, and equal databases give equal text.
func Dump(ctx context.Context, url string, w io.Writer) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// With no search path, every name is printed with its schema.
	if _, err := conn.Exec(ctx, `BEGIN ISOLATION LEVEL REPEATABLE READ; SET search_path = ''; SET bytea_output = hex`); err != nil {
		return err
	}
	list := func(query string) ([]string, error) {
		rows, _ := conn.Query(ctx, query)
		return pgx.CollectRows(rows, pgx.RowTo[string])
	}
	if unknown, err := list(unknownObjects); err != nil {
		return err
	} else if len(unknown) > 0 {
		return fmt.Errorf("cannot dump views, sequences or triggers: %v", unknown)
	}
	queries, err := list(rowQueries)
	if err != nil {
		return err
	}
	for _, query := range append([]string{schemaStatements}, queries...) {
		statements, err := list(query)
		if err != nil {
			return err
		}
		for _, statement := range statements {
			if _, err := io.WriteString(w, statement+";\n"); err != nil {
				return err
			}
		}
	}
	return nil
}

// Load fills an empty database with what Dump wrote.
func Load(ctx context.Context, url string, r io.Reader) error {
	statements, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	return execute(ctx, url, string(statements))
}
