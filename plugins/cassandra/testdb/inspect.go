package testdb

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gocql/gocql"

	"github.com/extenddb-go/extenddb/plugins/cassandra/internal/cql"
)

// keyspaceMark stands for the keyspace's name in a dump.
const keyspaceMark = "$KEYSPACE"

var (
	// plainTables take plain writes. Each has one column beside its key, whose timestamp counts.
	plainTables = regexp.MustCompile(`^(hints|log_archive|derived_\d+)$`)
	// lapsingTables hold only rows that expire within seconds.
	lapsingTables = []string{"ddl_lease", "instances"}
)

// An inspector reads a keyspace as the server describes it, without the plugin's statements.
type inspector struct {
	ctx      context.Context
	session  *gocql.Session
	keyspace string
}

func inspect(ctx context.Context, url string, do func(inspector) error) error {
	config, err := cql.ParseURL(url)
	if err != nil {
		return err
	}
	session, err := Connect()
	if err != nil {
		return err
	}
	defer session.Close()
	return do(inspector{ctx, session, config.Keyspace})
}

func (in inspector) query(statement string) *gocql.Query {
	return in.session.Query(strings.ReplaceAll(statement, keyspaceMark, in.keyspace)).WithContext(in.ctx)
}

func (in inspector) tables() (map[string][]map[string]any, error) {
	columns, err := in.query(`SELECT table_name, column_name, kind, type FROM system_schema.columns WHERE keyspace_name = '$KEYSPACE'`).Iter().SliceMap()
	tables := map[string][]map[string]any{}
	for _, column := range columns {
		name := column["table_name"].(string)
		tables[name] = append(tables[name], column)
	}
	return tables, err
}

// Unfinished names the hints, intents and log slots in a keyspace. Recovery leaves none.
func Unfinished(ctx context.Context, url string) (left []string, err error) {
	err = inspect(ctx, url, func(in inspector) error {
		hints, err := in.query(`SELECT id FROM $KEYSPACE.hints`).Iter().SliceMap()
		if err != nil {
			return err
		}
		for _, row := range hints {
			left = append(left, fmt.Sprintf("hint row %v", row["id"]))
		}
		tables, err := in.tables()
		for _, table := range slices.Sorted(maps.Keys(tables)) {
			if err != nil || !strings.HasPrefix(table, "checked_") {
				continue
			}
			iter := in.query(`SELECT part, sort, holder FROM $KEYSPACE.` + table).Iter()
			for part, sort, holder := []byte{}, []byte{}, []byte{}; iter.Scan(&part, &sort, &holder); {
				if len(holder) > 0 {
					kind := map[byte]string{'i': "an intent", 's': "a log slot"}[holder[len(holder)-1]]
					left = append(left, fmt.Sprintf("%s on row %x/%x of %s", kind, part, sort, table))
				}
			}
			err = iter.Close()
		}
		return err
	})
	return left, err
}

// Dump writes a keyspace's schema and rows as CQL, a statement to a line.
func Dump(ctx context.Context, url string, w io.Writer) error {
	var dump strings.Builder
	err := inspect(ctx, url, func(in inspector) error {
		schema, err := in.query(`DESCRIBE KEYSPACE $KEYSPACE`).Iter().SliceMap()
		if err != nil {
			return err
		}
		for _, row := range schema {
			statement := strings.ReplaceAll(row["create_statement"].(string), in.keyspace, keyspaceMark)
			fmt.Fprintln(&dump, strings.Join(strings.Fields(statement), " "))
		}
		tables, err := in.tables()
		for _, table := range slices.Sorted(maps.Keys(tables)) {
			if err == nil && !slices.Contains(lapsingTables, table) {
				err = in.dumpRows(&dump, table, tables[table])
			}
		}
		return err
	})
	if err == nil {
		_, err = io.WriteString(w, dump.String())
	}
	return err
}

// dumpRows writes each row with the kind of statement that its table takes.
func (in inspector) dumpRows(dump *strings.Builder, table string, columns []map[string]any) error {
	var selected []string
	for _, column := range columns {
		name := column["column_name"].(string)
		if selected = append(selected, name); plainTables.MatchString(table) && column["kind"] == "regular" {
			selected = append(selected, "writetime("+name+") AS written")
		}
	}
	rows, err := in.query("SELECT JSON " + strings.Join(selected, ", ") + " FROM $KEYSPACE." + table).Iter().SliceMap()
	for _, row := range rows {
		var cells map[string]json.RawMessage
		if err := json.Unmarshal([]byte(row["[json]"].(string)), &cells); err != nil {
			return err
		}
		var names, literals []string
		for _, column := range columns {
			name := column["column_name"].(string)
			literal := strings.Trim(string(cells[name]), `"`)
			if literal == "null" {
				continue
			}
			if column["type"] == "text" {
				literal = "'" + strings.ReplaceAll(literal, "'", "''") + "'"
			}
			names, literals = append(names, name), append(literals, literal)
		}
		ending := "IF NOT EXISTS"
		if written := cells["written"]; written != nil {
			ending = "USING TIMESTAMP " + string(written)
		}
		fmt.Fprintf(dump, "INSERT INTO $KEYSPACE.%s (%s) VALUES (%s) %s;\n", table, strings.Join(names, ", "), strings.Join(literals, ", "), ending)
	}
	return err
}

// Load runs a dump in a keyspace that Create has just named.
func Load(ctx context.Context, url string, r io.Reader) error {
	dump, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	return inspect(ctx, url, func(in inspector) error {
		for statement := range strings.Lines(string(dump)) {
			// With QUICK_DDL, Create has made it.
			statement = strings.Replace(statement, "CREATE KEYSPACE", "CREATE KEYSPACE IF NOT EXISTS", 1)
			// The comment keeps the driver from preparing a statement that runs once.
			if err := in.query("/**/ " + strings.TrimSpace(statement)).Exec(); err != nil {
				return fmt.Errorf("%.100s: %w", statement, err)
			}
		}
		return nil
	})
}
