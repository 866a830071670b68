package e2e_test

import (
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/extenddb-go/extenddb/e2e/audit"
	"github.com/extenddb-go/extenddb/e2e/cluster"
)

// This file has what the tests of backups, imports and exports share.

// bucketFolder is a host's --bucket-dir. It has the bucket "files".
type bucketFolder string

func newBucketFolder(t testing.TB) bucketFolder {
	t.Helper()
	folder := t.TempDir()
	check(t, os.Mkdir(filepath.Join(folder, "files"), 0o700))
	return bucketFolder(folder)
}

func (f bucketFolder) flag() string { return "--bucket-dir=" + string(f) }

func (f bucketFolder) path(key string) string { return filepath.Join(string(f), "files", key) }

func (f bucketFolder) write(t testing.TB, key, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(f.path(key)), 0o700))
	check(t, os.WriteFile(f.path(key), []byte(content), 0o600))
}

func (f bucketFolder) read(key string) ([]byte, error) { return os.ReadFile(f.path(key)) }

func startWithBuckets(t testing.TB) (*cluster.Host, bucketFolder) {
	t.Helper()
	folder := newBucketFolder(t)
	return cluster.NewDatabase(t).Start(t, folder.flag()), folder
}

// itemLines is a file of DynamoDB JSON.
func itemLines(count int, item func(i int) string) string {
	var lines strings.Builder
	for i := range count {
		lines.WriteString(`{"Item":` + item(i) + "}\n")
	}
	return lines.String()
}

// bulkyItem is so large that a few take a job several steps.
func bulkyItem(i int) string {
	return fmt.Sprintf(`{"pk":{"S":"bulky%d"},"g":{"S":"g%d"},"v":{"S":%q}}`, i, i%3, strings.Repeat("v", 100_000))
}

func mustRefuse(t testing.TB, h *cluster.Host, code, words, operation, format string, args ...any) {
	t.Helper()
	if _, err := h.Call(operation, format, args...); cluster.Code(err) != code || !strings.Contains(err.Error(), words) {
		t.Errorf("%s %s\n got %v\nwant %s with %q", operation, fmt.Sprintf(format, args...), err, code, words)
	}
}

// awaitJob follows a Backup, an Export, an Import or a BulkOperation, and returns its last description.
func awaitJob(t testing.TB, h *cluster.Host, kind, arn, status string) (description cluster.Doc) {
	t.Helper()
	path := map[string]string{"Backup": "BackupDescription.BackupDetails", "Import": "ImportTableDescription"}[kind]
	if path == "" {
		path = kind + "Description"
	}
	cluster.Eventually(t, func() error {
		description = h.Must(t, "Describe"+kind, `{"%sArn":%q}`, kind, arn).At(path)
		now := description.At(kind + "Status").Text()
		return cluster.Want(now != "IN_PROGRESS" && now != "CREATING" && now != "CANCELLING", "%s", description)
	})
	check(t, cluster.Want(description.At(kind+"Status").Text() == status, "want %s: %s", status, description))
	return description
}

func awaitActive(t testing.TB, h *cluster.Host, table string) (description cluster.Doc) {
	t.Helper()
	cluster.Eventually(t, func() error {
		description = h.Must(t, "DescribeTable", `{"TableName":%q}`, table).At("Table")
		return description.Has(`{"TableStatus":"ACTIVE"}`)
	})
	return description
}

func startBackup(t testing.TB, h *cluster.Host, table string) (arn string) {
	t.Helper()
	return h.Must(t, "CreateBackup", `{"TableName":%q,"BackupName":"nightly"}`, table).At("BackupDetails.BackupArn").Text()
}

func makeBackup(t testing.TB, h *cluster.Host, table string) (arn string) {
	t.Helper()
	arn = startBackup(t, h, table)
	awaitJob(t, h, "Backup", arn, "AVAILABLE")
	return arn
}

func restoreBackup(t testing.TB, h *cluster.Host, arn string, members ...string) (table string) {
	t.Helper()
	table = cluster.Name()
	h.Must(t, "RestoreTableFromBackup", `{%s}`, joinMembers(members, `"BackupArn":%q,"TargetTableName":%q`, arn, table))
	return table
}

const toLatest = `"UseLatestRestorableTime":true`

func restoreToTime(t testing.TB, h *cluster.Host, source, when string) (table string) {
	t.Helper()
	table = cluster.Name()
	h.Must(t, "RestoreTableToPointInTime", `{"SourceTableName":%q,"TargetTableName":%q,%s}`, source, table, when)
	return table
}

func enableRecovery(t testing.TB, h *cluster.Host, table string) cluster.Doc {
	t.Helper()
	return h.Must(t, "UpdateContinuousBackups", `{"TableName":%q,"PointInTimeRecoverySpecification":{"PointInTimeRecoveryEnabled":true}}`, table).
		At("ContinuousBackupsDescription.PointInTimeRecoveryDescription")
}

func joinMembers(members []string, format string, args ...any) string {
	return strings.Join(append([]string{fmt.Sprintf(format, args...)}, members...), ",")
}

func devTableARN(table string) string {
	return "arn:aws:dynamodb:us-east-1:123456789012:table/" + table
}

func exportRequest(table, bucket, prefix string, members ...string) string {
	return "{" + joinMembers(members, `"TableArn":%q,"S3Bucket":%q,"S3Prefix":%q`, devTableARN(table), bucket, prefix) + "}"
}

func startExport(t testing.TB, h *cluster.Host, request string) (arn string) {
	t.Helper()
	return h.Must(t, "ExportTableToPointInTime", "%s", request).At("ExportDescription.ExportArn").Text()
}

const (
	plainJSON = `"InputFormat":"DYNAMODB_JSON"`
	gzipJSON  = plainJSON + `,"InputCompressionType":"GZIP"`
)

// importRequest makes a table with the key pk and the index gsi.
func importRequest(table, bucket, prefix string, members ...string) string {
	return "{" + joinMembers(members, `"S3BucketSource":{"S3Bucket":%q,"S3KeyPrefix":%q},"TableCreationParameters":%s`,
		bucket, prefix, tableRequest(table, attributes("pk", "g"), hashKey, globalG)) + "}"
}

func startImport(t testing.TB, h *cluster.Host, request string) (arn string) {
	t.Helper()
	return h.Must(t, "ImportTable", "%s", request).At("ImportTableDescription.ImportArn").Text()
}

func bulkRequest(table, bucket, prefix string, members ...string) string {
	return "{" + joinMembers(members, `"TableName":%q,"InputS3Configuration":{"S3Bucket":%[2]q,"S3KeyPrefix":%q,%s},
		"OutputS3Configuration":{"S3Bucket":%[2]q,"S3KeyPrefix":"reports","OutputType":["ERROR"]}`, table, bucket, prefix, plainJSON) + "}"
}

func startBulkPut(t testing.TB, h *cluster.Host, request string) (arn string) {
	t.Helper()
	return h.Must(t, "StartBulkPutItems", "%s", request).At("BulkOperationDescription.BulkOperationArn").Text()
}

func requireItems(t testing.TB, h *cluster.Host, table string, want map[string]string) {
	t.Helper()
	check(t, audit.Same("the table "+table, audit.ByKey(tableItems(t, h, table)), want))
}

// exportedLines follows an export's manifests as a reader of DynamoDB's would, and checks each sum
// and count on the way.
func exportedLines(t testing.TB, read func(key string) ([]byte, error), export cluster.Doc) (lines []string, files int) {
	t.Helper()
	manifest := func(key string) []byte {
		content, err := read(key)
		check(t, err)
		sum, err := read(strings.TrimSuffix(key, "json") + "md5")
		check(t, err)
		check(t, cluster.Want(string(sum) == fmt.Sprintf("%x", md5.Sum(content)), "%s does not have the sum %s", key, sum))
		return content
	}
	var summary struct {
		ExportArn, ManifestFilesS3Key string
		ItemCount                     int
	}
	check(t, json.Unmarshal(manifest(export.At("ExportManifest").Text()), &summary, json.MatchCaseInsensitiveNames(true)))
	for entry := range bytes.Lines(manifest(summary.ManifestFilesS3Key)) {
		var file struct {
			DataFileS3Key string
			Md5Checksum   [md5.Size]byte
			ItemCount     int
		}
		check(t, json.Unmarshal(entry, &file, json.MatchCaseInsensitiveNames(true)))
		packed, err := read(file.DataFileS3Key)
		check(t, err)
		unpacker, err := gzip.NewReader(bytes.NewReader(packed))
		check(t, err)
		text, err := io.ReadAll(unpacker)
		check(t, err)
		check(t, cluster.Want(md5.Sum(packed) == file.Md5Checksum && bytes.Count(text, []byte("\n")) == file.ItemCount, "the file does not match %s", entry))
		for line := range strings.Lines(string(text)) {
			lines = append(lines, strings.TrimSpace(line))
		}
		files++
	}
	check(t, export.Has(`{"ExportArn":%q,"ItemCount":%d}`, summary.ExportArn, summary.ItemCount))
	check(t, cluster.Want(len(lines) == summary.ItemCount && files > 0, "%d files have %d lines, and the summary counts %d", files, len(lines), summary.ItemCount))
	return lines, files
}
