package main

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func line(kind, table, statement string) string {
	return fmt.Sprintf("user:anonymous|host:/127.0.0.1:9043|source:/127.0.0.1|port:5|timestamp:1|type:%s|category:DML|ks:k|scope:%s|operation:%s\n",
		kind, table, statement)
}

func TestAuditFailsUnlessItSawManyWritesAndNoMixedTable(t *testing.T) {
	lwt := line("UPDATE", "ledger", "UPDATE k.ledger SET turn = ? WHERE lane = ? IF turn = ?")
	plain := line("UPDATE", "hints", "UPDATE k.hints USING TIMESTAMP ? SET hints = ? WHERE id = ?")
	run := strings.Repeat(lwt+plain, leastOfEachKind)
	for _, c := range []struct{ log, want string }{
		{run, ""},
		{run + line("DELETE", "ledger", "DELETE FROM k.ledger WHERE lane = ?"), "k.ledger got 100 conditional and 1 plain"},
		{run + line("UPDATE", "hints", "insert into k.hints (id) values (?) if not exists"), "k.hints got 1 conditional and 100 plain"},
		{run + "another layout\n", "names no write"},
		{lwt + plain, "too few"},
		{"", "too few"},
	} {
		seen := tally{}
		readErr := seen.read(strings.NewReader(c.log))
		_, err := seen.check()
		if err = errors.Join(readErr, err); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("got the error %v, want %q", err, c.want)
		}
	}
}
