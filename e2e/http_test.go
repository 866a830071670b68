package e2e_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/extenddb-go/extenddb/e2e/cluster"
)

// These tests send what no SDK would, or look at what SDKs hide.

type rawReply struct {
	status int
	header http.Header
	body   string
}

// sendRaw takes further headers as pairs of name and value.
func sendRaw(t *testing.T, h *cluster.Host, method, operation, body string, headers ...string) rawReply {
	t.Helper()
	request, err := http.NewRequest(method, h.Endpoint(), strings.NewReader(body))
	check(t, err)
	request.Header.Set("X-Amz-Target", "DynamoDB_20120810."+operation)
	request.Header.Set("Content-Type", "application/x-amz-json-1.0")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	client := h.HTTPClient()
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	check(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(t, err)
	return rawReply{response.StatusCode, response.Header, string(text)}
}

func gzipped(t *testing.T, text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := io.WriteString(writer, text)
	check(t, err)
	check(t, writer.Close())
	return packed.String()
}

func TestRepliesCarryAChecksumOfTheBytesSent(t *testing.T) {
	t.Parallel()
	h := cluster.Shared(t)
	table := newTable(t, h, attributes("pk"), hashKey)
	put := fmt.Sprintf(`{"TableName":%q,"Item":{"pk":{"S":"p"},"v":{"S":%q}}}`, table, strings.Repeat("v", 10_000))
	first, second := sendRaw(t, h, "POST", "PutItem", put), sendRaw(t, h, "POST", "PutItem", gzipped(t, put), "Content-Encoding", "gzip")
	for _, reply := range []rawReply{first, second} {
		if reply.status != 200 || reply.body != "{}" || reply.header.Get("X-Amz-Crc32") != "2745614147" || reply.header.Get("Date") == "" {
			t.Errorf("got %+v", reply)
		}
	}
	if id := first.header.Get("X-Amzn-Requestid"); id == "" || id == second.header.Get("X-Amzn-Requestid") {
		t.Errorf("the request ids are not unique: %q", id)
	}

	scan := fmt.Sprintf(`{"TableName":%q,"ConsistentRead":true}`, table)
	packed := sendRaw(t, h, "POST", "Scan", scan, "Accept-Encoding", "gzip")
	if packed.header.Get("Content-Encoding") != "gzip" || packed.header.Get("X-Amz-Crc32") != fmt.Sprint(crc32.ChecksumIEEE([]byte(packed.body))) {
		t.Errorf("a gzipped reply has the headers %v", packed.header)
	}
	answer, err := cluster.Invoke(dynamodb.NewFromConfig(h.Config(), func(o *dynamodb.Options) { o.EnableAcceptEncodingGzip = true }), "Scan", scan)
	check(t, err)
	check(t, answer.Has(`{"Count":1}`))
}

func TestTokenReplayIgnoresTheOrderOfMembers(t *testing.T) {
	t.Parallel()
	h := cluster.Shared(t)
	table := newTable(t, h, tableShapes["plain"]...)
	for _, key := range []string{`{"pk":{"S":"p"},"sk":{"S":"s"}}`, `{ "sk":{"S":"s"}, "pk":{"S":"p"} }`} {
		reply := sendRaw(t, h, "POST", "TransactWriteItems", fmt.Sprintf(`{"ClientRequestToken":%[1]q,"TransactItems":[{"Update":
			{"TableName":%[1]q,"Key":%s,"UpdateExpression":"ADD n :v","ExpressionAttributeValues":{":v":{"N":"1"}}}}]}`, table, key))
		check(t, cluster.Want(reply.status == 200, "got %+v", reply))
	}
	check(t, cluster.DocOf(tableItems(t, h, table)).Has(`[{"n":{"N":"1"}}]`))

	reply := sendRaw(t, h, "POST", "TransactWriteItems", fmt.Sprintf(`{"TransactItems":[{"ConditionCheck":
		{"TableName":%q,"Key":{"pk":{"S":"p"},"sk":{"S":"s"}},"ConditionExpression":"attribute_not_exists(pk)"}}]}`, table))
	for _, want := range []string{`"__type":"com.amazonaws.dynamodb.v20120810#TransactionCanceledException"`, `"Message":"Transaction cancelled`} {
		check(t, cluster.Want(reply.status == 400 && strings.Contains(reply.body, want), "%+v lacks %s", reply, want))
	}
}

func TestBadInputIsRefused(t *testing.T) {
	t.Parallel()
	h := cluster.Shared(t)
	table := newTable(t, h, attributes("pk"), hashKey)
	put := func(value string) string {
		return fmt.Sprintf(`{"TableName":%q,"Item":{"pk":{"S":"p"},"v":%s}}`, table, value)
	}
	nested := func(depth int) string {
		return strings.Repeat(`{"L":[`, depth) + `{"N":"1"}` + strings.Repeat("]}", depth)
	}
	for _, c := range []struct {
		name, operation, body, encoding, want string
	}{
		{"no body", "PutItem", "", "", "400 SerializationException"},
		{"broken JSON", "PutItem", `{"TableName":`, "", "400 SerializationException"},
		{"text after the JSON", "ListTables", `{} {}`, "", "400 SerializationException"},
		{"an array", "PutItem", `[]`, "", "400 SerializationException"},
		{"a number for a name", "PutItem", `{"TableName":5}`, "", "400 SerializationException"},
		{"a string for an item", "PutItem", `{"TableName":"abc","Item":"x"}`, "", "400 SerializationException"},
		{"a limit out of range", "ListTables", `{"Limit":1e400}`, "", "400 SerializationException"},
		{"null for an action", "TransactWriteItems", `{"TransactItems":[null]}`, "", "400 ValidationException"},
		{"null for a table's writes", "BatchWriteItem", `{"RequestItems":{"abc":[null]}}`, "", "400 ValidationException"},
		{"null for a key element", "CreateTable", `{"TableName":"abc","KeySchema":[null],"AttributeDefinitions":[null]}`, "", "400 ValidationException"},
		{"invalid UTF-8", "PutItem", put("{\"S\":\"\xff\"}"), "", "400 SerializationException"},
		{"invalid base64", "PutItem", put(`{"B":"***"}`), "", "400 SerializationException"},
		{"a huge exponent", "PutItem", put(`{"N":"1e999999999999"}`), "", "400 ValidationException"},
		{"33 levels", "PutItem", put(nested(33)), "", "400 ValidationException"},
		{"500,000 levels", "PutItem", put(nested(500_000)), "", "400 "},
		{"deep nesting in an unknown member", "ListTables", `{"x":` + strings.Repeat("[", 1<<20), "", "400 SerializationException"},
		{"2,000 brackets in an expression", "Scan", fmt.Sprintf(`{"TableName":%q,"FilterExpression":%q}`, table, strings.Repeat("(", 2000)), "", "400 ValidationException"},
		{"a million actions", "TransactWriteItems", `{"TransactItems":[` + strings.Repeat("{},", 1_000_000) + `{}]}`, "", "400 ValidationException"},
		{"a gzip bomb", "PutItem", gzipped(t, put(`{"S":"`+strings.Repeat("a", 40<<20))), "gzip", "413 RequestEntityTooLargeException"},
		{"broken gzip", "PutItem", "{}", "gzip", "400 SerializationException"},
		{"an unknown encoding", "ListTables", "{}", "br", "400 SerializationException"},
		{"an unknown operation", "Frobnicate", "{}", "", "400 UnknownOperationException"},
	} {
		reply := sendRaw(t, h, "POST", c.operation, c.body, "Content-Encoding", c.encoding)
		status, code, _ := strings.Cut(c.want, " ")
		if fmt.Sprint(reply.status) != status || !strings.Contains(reply.body, "#"+code) {
			t.Errorf("%s: got %d %.200s, want %s", c.name, reply.status, reply.body, c.want)
		}
	}
	check(t, cluster.Want(len(tableItems(t, h, table)) == 0, "a refused request wrote an item"))
}

func TestBodiesThatNeverArriveAreRefused(t *testing.T) {
	t.Parallel()
	h := cluster.Shared(t)
	address := strings.TrimPrefix(h.Endpoint(), "http://")
	for length, want := range map[int]int{16<<20 + 1: http.StatusRequestEntityTooLarge, 100: http.StatusRequestTimeout} {
		conn, err := net.Dial("tcp", address)
		check(t, err)
		defer conn.Close()
		fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: %s\r\nX-Amz-Target: DynamoDB_20120810.ListTables\r\nContent-Length: %d\r\n\r\n{", address, length)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		check(t, err)
		response.Body.Close()
		check(t, cluster.Want(response.StatusCode == want, "one byte of %d gave %s, want %d", length, response.Status, want))
	}
}

func TestBrowsersMayCallOnlyFromTheOriginsNamed(t *testing.T) {
	t.Parallel()
	const origin, allow = "http://app.test", "Access-Control-Allow-Origin"
	open := cluster.NewDatabase(t).Start(t, "--cors-origins", origin)
	preflight := func(h *cluster.Host, origin string) http.Header {
		return sendRaw(t, h, "OPTIONS", "", "", "Origin", origin, "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "x-amz-target").header
	}
	if header := preflight(open, origin); header.Get(allow) != origin || !strings.Contains(header.Get("Access-Control-Allow-Headers"), "x-amz-target") {
		t.Errorf("the preflight gave %v", header)
	}
	reply := sendRaw(t, open, "POST", "ListTables", "{}", "Origin", origin)
	if reply.status != 200 || reply.header.Get(allow) != origin || !strings.Contains(strings.ToLower(reply.header.Get("Access-Control-Expose-Headers")), "x-amz-crc32") {
		t.Errorf("the call gave %+v", reply)
	}
	if preflight(open, "http://other.test").Get(allow) != "" || preflight(cluster.Shared(t), origin).Get(allow) != "" {
		t.Error("an origin that was not named is allowed")
	}
}

func TestStatusEndpoints(t *testing.T) {
	t.Parallel()
	// Scripts that wait for DynamoDB Local look for the 400.
	for path, want := range map[string]int{"/health": 200, "/ready": 200, "/metrics": 200, "/": 400} {
		if status, _ := cluster.Shared(t).Get(t, path); status != want {
			t.Errorf("GET %s gave %d, want %d", path, status, want)
		}
	}
}
