package e2e_test

import (
	"archive/zip"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/extenddb-go/extenddb/e2e/cluster"
)

// testdata/stored has a folder for each generation of the stored formats, with an archive for each
// backend: a database, its master key, and the answers that the version which wrote it gave.

var keep = flag.String("keep", "", "write this version's data set to the folder of this `name` in testdata/stored")

// keptData describes a data set. Each generation brings its own reads, so it needs no code of its own.
type keptData struct {
	Root, User aws.Credentials
	Backup     string
	Reads      []keptRead
	// BackedUp and Records are the backup's items and the stream's records.
	BackedUp, Records jsontext.Value
}

type keptRead struct {
	Operation       string
	Request, Answer jsontext.Value
}

func TestKeptDataOpensWhole(t *testing.T) {
	if filepath.IsAbs(cluster.Backend) {
		t.Skip("data is kept for the project's own backends")
	}
	t.Parallel()
	if *keep != "" {
		keepData(t, filepath.Join("testdata", "stored", *keep, cluster.Backend+".zip"))
	}
	archives, err := filepath.Glob(filepath.Join("testdata", "stored", "*", cluster.Backend+".zip"))
	check(t, cluster.Want(len(archives) > 0, "no data is kept for %s (%v)", cluster.Backend, err))
	for _, archive := range archives {
		t.Run(filepath.Base(filepath.Dir(archive)), func(t *testing.T) { openKeptData(t, archive) })
	}
}

func openKeptData(t *testing.T, archive string) {
	files, err := zip.OpenReader(archive)
	check(t, err)
	defer files.Close()
	read := func(name string) []byte {
		content, err := fs.ReadFile(files, name)
		check(t, err)
		return content
	}
	var kept keptData
	check(t, json.Unmarshal(read("answers.json"), &kept))
	database := cluster.NewDatabase(t)
	database.Load(t, read("database"))
	h := database.NewHost(t)
	keyFile := filepath.Join(h.Dir, "master.key")
	check(t, os.WriteFile(keyFile, read("master.key"), 0o600))
	h.Env = append(h.Env, "EXTENDDB_KEY_FILE="+keyFile)
	h.Init().Credentials = kept.Root
	root, user := h.Start().As(kept.Root), h.As(kept.User)

	for _, r := range kept.Reads {
		if err := root.Must(t, r.Operation, "%s", r.Request).Has("%s", r.Answer); err != nil {
			t.Errorf("%s %s: %v", r.Operation, r.Request, err)
		}
	}
	check(t, cluster.DocOf(readStream(t, h, streamOf(t, h, "orders"))).Has("%s", kept.Records))
	user.Must(t, "GetItem", `{"TableName":"orders","Key":{"pk":{"S":"p0"},"sk":{"N":"0"}}}`)
	user.Refused(t, "AccessDeniedException", "Scan", `{"TableName":"orders"}`)

	// The index still owes changes from the kept log, and new writes follow them.
	h.Run(t, "settings", "set", "index_propagation_delay_ms", "0")
	h.Must(t, "UpdateItem", `{"TableName":"orders","Key":{"pk":{"S":"p0"},"sk":{"N":"0"}},"UpdateExpression":"SET g = pk"}`)
	checkDerived(t, h, "orders", "gsi")
	restored := restoreBackup(t, h, kept.Backup)
	awaitActive(t, h, restored)
	check(t, sortedItems(t, h, restored).Equals("%s", kept.BackedUp))
	h.Run(t, "verify")
}

func sortedItems(t *testing.T, h *cluster.Host, table string) cluster.Doc {
	items := tableItems(t, h, table)
	slices.SortFunc(items, func(a, b cluster.Doc) int { return strings.Compare(a.String(), b.String()) })
	return cluster.DocOf(items)
}

const everyType = `"s":{"S":"Grüße, 世界"},"empty":{"S":""},"n":{"N":"-1.2345678901234567890123456789012345678E-100"},"b":{"B":"AP8="},` +
	`"yes":{"BOOL":true},"null":{"NULL":true},"ss":{"SS":["a","b"]},"ns":{"NS":["1","2.5"]},"bs":{"BS":["AA==","/w=="]},` +
	`"l":{"L":[{"M":{"deep":{"L":[]}}},{"N":"0"}]},"exp":{"N":"9000000000"}`

// changing matches the members of an answer that move with time.
var changing = regexp.MustCompile(`"(ItemCount|\w+SizeBytes|\w+RestorableDateTime)":("[^"]*"|\d+),?`)

func keepData(t *testing.T, archive string) {
	database := cluster.NewDatabase(t)
	h := database.NewHost(t).Init().Start()
	root := h.As(h.Credentials)
	kept := keptData{Root: h.Credentials}
	fillKeptTables(t, h)
	kept.BackedUp, kept.Backup = jsontext.Value(sortedItems(t, h, "orders").String()), makeBackup(t, h, "orders")
	arn := tableARN(root, "orders")
	kept.User = root.NewUser(t, "reader", allowing("dynamodb:GetItem", arn, "")).Credentials
	root.Must(t, "CreateGroup", `{"GroupName":"staff"}`)
	root.Must(t, "AddUserToGroup", `{"GroupName":"staff","UserName":"reader"}`)
	root.Must(t, "CreateRole", `{"RoleName":"app","AssumeRolePolicyDocument":%q}`, trusting(root.Credentials.AccountID, ""))
	policy := root.Must(t, "CreatePolicy", `{"PolicyName":"all","PolicyDocument":%q}`, cluster.Policy(allowing("dynamodb:*", "*", ""))).At("Policy.Arn")
	root.Must(t, "AttachRolePolicy", `{"RoleName":"app","PolicyArn":%s}`, policy)
	root.Must(t, "PutResourcePolicy", `{"ResourceArn":%q,"Policy":%q}`, arn,
		cluster.Policy(`{"Effect":"Deny","Principal":"*","Action":"dynamodb:PartiQLDelete","Resource":"`+arn+`"}`))
	awaitNoJobs(t, h)

	h.Run(t, "settings", "set", "index_propagation_delay_ms", fmt.Sprint(time.Hour.Milliseconds()))
	h.Must(t, "TransactWriteItems", `{"TransactItems":[{"Delete":{"TableName":"orders","Key":{"pk":{"S":"p1"},"sk":{"N":"1"}}}},
		{"Put":{"TableName":"orders","Item":{"pk":{"S":"late"},"sk":{"N":"-0.5"},"g":{"S":"late"}}}}]}`)

	kept.Records = jsontext.Value(cluster.DocOf(readStream(t, h, streamOf(t, h, "orders"))).String())
	const orders, byPartition = `"TableName":"orders"`, `,"ConsistentRead":true,"KeyConditionExpression":"pk = :p","ExpressionAttributeValues":{":p":{"S":"p2"}}`
	for _, r := range [][2]string{
		{"ListTables", ``}, {"DescribeTable", orders}, {"DescribeTable", `"TableName":"keys"`}, {"DescribeTable", `"TableName":"vectors"`},
		{"DescribeTimeToLive", orders}, {"DescribeContinuousBackups", orders}, {"DescribeBackup", fmt.Sprintf(`"BackupArn":%q`, kept.Backup)},
		{"ListTagsOfResource", fmt.Sprintf(`"ResourceArn":%q`, arn)}, {"GetResourcePolicy", fmt.Sprintf(`"ResourceArn":%q`, arn)},
		{"Scan", orders + `,"ConsistentRead":true`}, {"Query", orders + byPartition}, {"Query", orders + `,"IndexName":"lsi"` + byPartition},
		{"Scan", `"TableName":"keys","ConsistentRead":true`}, {"GetItem", `"TableName":"keys","ConsistentRead":true,"Key":` + longestKey},
		{"SearchVectors", `"TableName":"vectors","IndexName":"near","TopK":2,"SearchVector":[{"N":"1"},{"N":"0"}]`},
		{"ListUsers", ``}, {"GetUserPolicy", `"UserName":"reader","PolicyName":"own"`}, {"GetGroup", `"GroupName":"staff"`},
		{"GetRole", `"RoleName":"app"`}, {"ListAttachedRolePolicies", `"RoleName":"app"`}, {"GetPolicy", `"PolicyArn":` + policy.String()},
	} {
		answer := changing.ReplaceAllString(root.Must(t, r[0], "{%s}", r[1]).String(), "")
		kept.Reads = append(kept.Reads, keptRead{r[0], jsontext.Value("{" + r[1] + "}"), jsontext.Value(strings.ReplaceAll(answer, ",}", "}"))})
	}
	h.Stop()

	answers, err := json.Marshal(kept, jsontext.Multiline(true))
	check(t, err)
	key, err := os.ReadFile(h.DataFile("master.key"))
	check(t, err)
	check(t, os.MkdirAll(filepath.Dir(archive), 0o755))
	// A kept archive is never replaced.
	file, err := os.OpenFile(archive, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	check(t, err)
	defer file.Close()
	files := zip.NewWriter(file)
	check(t, files.AddFS(fstest.MapFS{"database": {Data: database.Dump(t)}, "master.key": {Data: key}, "answers.json": {Data: answers}}))
	check(t, files.Close())
}

var longestKey = fmt.Sprintf(`{"pk":{"S":%q},"sk":{"B":%q}}`, strings.Repeat("k", 2048), strings.Repeat("AP//", 341))

func fillKeptTables(t *testing.T, h *cluster.Host) {
	h.Run(t, "settings", "set", "stream_retention_seconds", fmt.Sprint(100*365*24*3600))
	h.Must(t, "CreateTable", "%s", tableRequest("orders", attributes("pk", "sk:N", "g", "ls"), rangeKey, globalG, localLS, streamed, `"Tags":[{"Key":"a","Value":"b"}]`))
	enableExpiry(t, h, "orders")
	enableRecovery(t, h, "orders")
	load(t, h, "orders", 30, func(i int) string {
		return fmt.Sprintf(`{"pk":{"S":"p%d"},"sk":{"N":"%d"},"g":{"S":"g%d"},"ls":{"S":"%d"},%s}`, i%5, i, i%3, 99-i, everyType)
	})
	h.Must(t, "CreateTable", "%s", tableRequest("keys", attributes("pk", "sk:B"), rangeKey))
	h.Must(t, "PutItem", `{"TableName":"keys","Item":%s}`, longestKey)
	h.Must(t, "PutItem", `{"TableName":"keys","Item":{"pk":{"S":"large"},"sk":{"B":"AA=="},"v":{"S":%q}}}`, strings.Repeat("x", 400_000))
	h.Must(t, "CreateTable", "%s", tableRequest("vectors", attributes("pk"), hashKey, `"VectorIndexes":[`+nearIndex+`]`))
	h.Must(t, "PutItem", `{"TableName":"vectors","Item":{"pk":{"S":"a"},"v":{"L":[{"N":"4"},{"N":"4"}]}}}`)
	cluster.Eventually(t, func() error { return finds(h, searchRequest("vectors", "near", 1), "a=5") })
	awaitIndex(t, h, "orders", "gsi")
}
