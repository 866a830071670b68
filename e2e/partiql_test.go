package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/extenddb-go/extenddb/e2e/cluster"
)

// statements runs PartiQL on one table, which a statement calls @.
type statements struct {
	t     *testing.T
	h     *cluster.Host
	table string
}

func newStatements(t *testing.T) statements {
	t.Parallel()
	h := cluster.Shared(t)
	return statements{t, h, newTable(t, h, attributes("pk", "sk:N", "g", "ls"), rangeKey, globalG, localLS)}
}

// request is a statement, with further members.
func (s statements) request(text string, members ...string) string {
	members = append(members, fmt.Sprintf(`"Statement":%q`, strings.ReplaceAll(text, "@", s.table)))
	return "{" + strings.Join(members, ",") + "}"
}

func (s statements) list(texts ...string) string {
	requests := make([]string, len(texts))
	for i, text := range texts {
		requests[i] = s.request(text, `"ReturnValuesOnConditionCheckFailure":"ALL_OLD"`)
	}
	return "[" + strings.Join(requests, ",") + "]"
}

func (s statements) run(text string, members ...string) cluster.Doc {
	s.t.Helper()
	return s.h.Must(s.t, "ExecuteStatement", "%s", s.request(text, members...))
}

func (s statements) refuses(code, text string, members ...string) cluster.Doc {
	s.t.Helper()
	refusal, err := s.h.Call("ExecuteStatement", "%s", s.request(text, members...))
	if cluster.Code(err) != code {
		s.t.Errorf("%s: got %v, want %s", text, err, code)
	}
	return refusal
}

// keys follows a SELECT through its pages, and joins the keys of its items.
func (s statements) keys(text string, limit int) string {
	var keys []string
	for token := (cluster.Doc{}); ; {
		page := s.run(text, fmt.Sprintf(`"Limit":%d,"NextToken":%s`, limit, token))
		if len(page.At("Items").List()) > limit {
			s.t.Errorf("%s: a page exceeds the limit of %d: %s", text, limit, page)
		}
		for _, item := range page.At("Items").List() {
			keys = append(keys, item.At("pk.S").Text()+item.At("sk.N").Text())
		}
		if token = page.At("NextToken"); !token.Exists() {
			return strings.Join(keys, " ")
		}
	}
}

// fill writes the items a1 to c3.
func (s statements) fill(note string) {
	var inserts []string
	for i := range 9 {
		inserts = append(inserts, s.request(
			fmt.Sprintf(`INSERT INTO @ VALUE {'pk': '%c', 'sk': %d, 'ls': '%d', 'g': 'g%d', 'note': ?}`, 'a'+i/3, 1+i%3, 9-i, i),
			fmt.Sprintf(`"Parameters":[{"S":%q}]`, note)))
	}
	s.h.Must(s.t, "ExecuteTransaction", `{"TransactStatements":[%s]}`, strings.Join(inserts, ","))
}

func TestSelectPagesInKeyOrder(t *testing.T) {
	s := newStatements(t)
	s.fill("n")
	for text, want := range map[string]string{
		`SELECT * FROM @ WHERE pk IN ['c', 'x', 'a'] AND sk IN [3, 1, 7]`:            "a1 a3 c1 c3",
		`SELECT * FROM @ WHERE pk = 'a' AND sk < 3 OR pk IN ['a', 'b'] AND sk = 2`:   "a1 a2 b2",
		`SELECT * FROM @ WHERE pk = 'b' AND (sk = 1 OR sk > 1) ORDER BY sk DESC`:     "b3 b2 b1",
		`SELECT * FROM @ WHERE pk IN ['a', 'b'] AND sk > 1 ORDER BY pk DESC, sk ASC`: "b2 b3 a2 a3",
		`SELECT * FROM @ WHERE pk IN ['a', 'b'] AND sk <> 2 ORDER BY pk, sk DESC`:    "a3 a1 b3 b1",
		`SELECT pk, sk FROM @.lsi WHERE pk = 'a' AND note = 'n' ORDER BY ls`:         "a3 a2 a1",
		`SELECT * FROM "@"."gsi" WHERE g IN ['g8', 'g0']`:                            "a1 c3",
		`SELECT * FROM @ WHERE ls = '5'`:                                             "b2",
	} {
		for _, limit := range []int{1, 3, 100} {
			if got := s.keys(text, limit); got != want {
				t.Errorf("%s by %d: got %s, want %s", text, limit, got, want)
			}
		}
	}

	const partition = `SELECT * FROM @ WHERE pk = ?`
	token := `"NextToken":` + s.run(partition, `"Limit":1,"Parameters":[{"S":"a"}]`).At("NextToken").String()
	s.refuses("ValidationException", partition, token, `"Parameters":[{"S":"b"}]`)
	s.refuses("ValidationException", partition, `"NextToken":"AAAA","Parameters":[{"S":"a"}]`)
	s.refuses("ValidationException", `SELECT * FROM @.gsi`, `"ConsistentRead":true`)
	s.refuses("ResourceNotFoundException", `SELECT * FROM @x`)
}

func TestSelectReadsOnlyItsKeysAndAMegabyte(t *testing.T) {
	s := newStatements(t)
	s.fill(strings.Repeat("n", 200_000))
	const metered = `"ConsistentRead":true,"ReturnConsumedCapacity":"TOTAL"`
	for where, units := range map[string]int{`pk = 'a' AND sk IN [1, 3]`: 98, `pk = 'x' OR pk = 'b' AND sk > 2`: 50} {
		check(t, s.run(`SELECT sk FROM @ WHERE `+where, metered).Has(`{"ConsumedCapacity":{"CapacityUnits":%d}}`, units))
	}
	for _, where := range []string{`pk IN ['a', 'b', 'c']`, `pk IN ['a', 'b', 'c'] AND sk IN [1, 2, 3]`} {
		text := `SELECT pk, sk FROM @ WHERE ` + where
		if first := len(s.run(text).At("Items").List()); first != 6 {
			t.Errorf("%s: the first page has %d items", text, first)
		}
		if got := s.keys(text, 100); got != "a1 a2 a3 b1 b2 b3 c1 c2 c3" {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestStatementsWriteOneItem(t *testing.T) {
	s := newStatements(t)
	const where = ` WHERE pk = 'a' AND sk = 1`
	s.refuses("ConditionalCheckFailedException", `UPDATE @ SET n = 1`+where)
	check(t, s.run(`DELETE FROM @`+where+` AND n = 1 RETURNING ALL OLD *`).Has(`{"Items":[]}`))
	s.run(`INSERT INTO @ VALUE {'pk': 'a', 'sk': 1, 'n': 1}`)
	s.refuses("DuplicateItemException", `INSERT INTO @ VALUE {'pk': 'a', 'sk': 1}`)
	check(t, s.run(`UPDATE @ SET n = n + ?`+where+` RETURNING MODIFIED NEW *`, `"Parameters":[{"N":"2"}]`).At("Items").Equals(`[{"n":{"N":"3"}}]`))
	refusal := s.refuses("ConditionalCheckFailedException", `DELETE FROM @`+where+` AND n = 1`, `"ReturnValuesOnConditionCheckFailure":"ALL_OLD"`)
	check(t, refusal.Has(`{"Item":{"n":{"N":"3"}}}`))
	for _, text := range []string{
		`DELETE FROM @`, `DELETE FROM @ WHERE pk = 'a'`, `DELETE FROM @` + where + ` OR n = 3`, `DELETE FROM @` + where + ` AND sk = 2`,
		`UPDATE @ SET sk = 2` + where, `UPDATE @ SET g = 2` + where, `INSERT INTO @ VALUE {'pk': 'b'}`, `EXISTS(SELECT * FROM @` + where + `)`,
	} {
		s.refuses("ValidationException", text)
	}
	check(t, s.run(`DELETE FROM @`+where+` RETURNING ALL OLD *`).At("Items").Equals(`[{"pk":{"S":"a"},"sk":{"N":"1"},"n":{"N":"3"}}]`))
	if left := tableItems(t, s.h, s.table); len(left) > 0 {
		t.Errorf("the table still has %v", left)
	}
}

func TestBatchAnswersEachStatement(t *testing.T) {
	s := newStatements(t)
	s.fill("n")
	batch := func(texts ...string) (cluster.Doc, error) {
		return s.h.Call("BatchExecuteStatement", `{"Statements":%s,"ReturnConsumedCapacity":"TOTAL"}`, s.list(texts...))
	}
	const update, read = `UPDATE @ SET note = 'new' WHERE pk = 'a' AND sk = 1`, `SELECT note FROM @ WHERE pk = 'a' AND sk = 1`
	out, err := batch(update, `INSERT INTO @ VALUE {'pk': 'a', 'sk': 2}`, `DELETE FROM @ WHERE pk = 'a' AND sk = 3 AND note = 1`, `DELETE`, `DELETE FROM @x`)
	check(t, err)
	check(t, out.At("Responses").Has(`[{"Error":null},{"Error":{"Code":"DuplicateItem"}},{"Error":{"Code":"ConditionalCheckFailed","Item":{"sk":{"N":"3"}}}},
		{"Error":{"Code":"ValidationError"}},{"Error":{"Code":"ResourceNotFound"}}]`))
	out, err = batch(read, `SELECT * FROM @ WHERE pk = 'a' AND sk = 2 AND note = 'new'`, `SELECT * FROM @ WHERE pk = 'a'`)
	check(t, err)
	check(t, out.Has(`{"Responses":[{"Item":{"note":{"S":"new"},"pk":null}},{"Item":null,"Error":null},{"Error":{"Code":"ValidationError"}}],
		"ConsumedCapacity":[{"CapacityUnits":1}]}`))
	for _, texts := range [][]string{{update, update}, {update, `SELECT * FROM @ WHERE pk = 'b' AND sk = 1`}} {
		if _, err := batch(texts...); cluster.Code(err) != "ValidationException" {
			t.Errorf("%q gives %v", texts, err)
		}
	}
}

func TestStatementTransactionsAreWhole(t *testing.T) {
	s := newStatements(t)
	s.run(`INSERT INTO @ VALUE {'pk': 'a', 'sk': 1, 'n': 0}`)
	s.run(`INSERT INTO @ VALUE {'pk': 'b', 'sk': 1}`)
	transact := func(token string, texts ...string) (cluster.Doc, error) {
		return s.h.Call("ExecuteTransaction", `{"TransactStatements":%s,"ClientRequestToken":%q}`, s.list(texts...), s.table+token)
	}
	const add, exists = `UPDATE @ SET n = n + 1 WHERE pk = 'a' AND sk = 1`, `EXISTS(SELECT * FROM @ WHERE pk = 'b' AND sk = 1 AND n IS %s MISSING)`
	for range 2 {
		_, err := transact("once", add, fmt.Sprintf(exists, ""))
		check(t, err)
	}
	refusal, _ := transact("refused", add, fmt.Sprintf(exists, "NOT"), `EXISTS(SELECT * FROM @ WHERE pk = 'x' AND sk = 1)`)
	check(t, refusal.At("CancellationReasons").Has(`[{"Code":"None"},{"Code":"ConditionalCheckFailed","Item":{"pk":{"S":"b"}}},{"Code":"ConditionalCheckFailed"}]`))
	for _, second := range []string{add, `SELECT * FROM @ WHERE pk = 'b' AND sk = 1`, `DELETE FROM @ WHERE pk = 'b' AND sk = 1 RETURNING ALL OLD *`} {
		if _, err := transact("invalid", add, second); cluster.Code(err) != "ValidationException" {
			t.Errorf("%s gives %v", second, err)
		}
	}
	out, err := transact("read", `SELECT n FROM @ WHERE pk = 'a' AND sk = 1`, `SELECT * FROM @ WHERE pk = 'b' AND sk = 1 AND n = 1`)
	check(t, err)
	check(t, out.At("Responses").Equals(`[{"Item":{"n":{"N":"1"}}},{}]`))
}
