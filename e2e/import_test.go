package e2e_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/extenddb-go/extenddb/e2e/audit"
	"github.com/extenddb-go/extenddb/e2e/cluster"
)

const itemOfEveryType = `{"pk":{"S":"every"},"g":{"S":"é\n\"😀"},"empty":{"S":""},"n":{"N":"-12345678901234567890.123456789012345678"},"tiny":{"N":"1E-130"},
	"b":{"B":"AP8="},"yes":{"BOOL":true},"null":{"NULL":true},"ss":{"SS":["","a"]},"ns":{"NS":["1","2.5"]},"bs":{"BS":["AA==","/w=="]},
	"l":{"L":[{"L":[]},{"M":{}},{"SS":["a"]}]},"a 'name'":{"M":{"null":{"N":"0"}}}}`

// roundTrip exports a table in both formats and imports each, by the prefix of the whole export.
func roundTrip(t *testing.T, h *cluster.Host, bucket string, read func(key string) ([]byte, error)) {
	table := newTable(t, h, attributes("pk"), hashKey)
	load(t, h, table, 7, bulkyItem)
	h.Must(t, "PutItem", `{"TableName":%q,"Item":%s}`, table, itemOfEveryType)
	enableRecovery(t, h, table)
	for _, format := range []string{"DYNAMODB_JSON", "ION"} {
		request := exportRequest(table, bucket, "a b/"+format, fmt.Sprintf(`"ExportFormat":%q,"ClientToken":%q`, format, table+format))
		export := awaitJob(t, h, "Export", startExport(t, h, request), "COMPLETED")
		check(t, export.Has(`{"ExportArn":%q,"ItemCount":8,"S3Bucket":%q,"ExportFormat":%q}`, startExport(t, h, request), bucket, format))
		mustRefuse(t, h, "ExportConflictException", "", "ExportTableToPointInTime", "%s", strings.Replace(request, "a b/", "c/", 1))
		exportedLines(t, read, export)

		imported := cluster.Name()
		request = importRequest(imported, bucket, path.Dir(export.At("ExportManifest").Text()),
			fmt.Sprintf(`"InputFormat":%q,"InputCompressionType":"GZIP","ClientToken":%q`, format, imported))
		check(t, awaitJob(t, h, "Import", startImport(t, h, request), "COMPLETED").Has(
			`{"ImportArn":%q,"ImportedItemCount":8,"ErrorCount":0,"TableCreationParameters":{"TableName":%q}}`, startImport(t, h, request), imported))
		check(t, audit.Index(h, imported, "gsi"))
		requireItems(t, h, imported, audit.ByKey(tableItems(t, h, table)))
		check(t, h.Must(t, "ListImports", `{"TableArn":%q}`, devTableARN(imported)).Has(`{"ImportSummaryList":[{"InputFormat":%q,"S3BucketSource":{"S3Bucket":%q}}]}`, format, bucket))
	}
	check(t, awaitJob(t, h, "Export", startExport(t, h, exportRequest(table, "missing", "x")), "FAILED").Has(`{"FailureCode":"S3NoSuchBucket"}`))
	for code, source := range map[string]string{"S3NoSuchBucket": "missing", "S3NoSuchKey": bucket} {
		check(t, awaitJob(t, h, "Import", startImport(t, h, importRequest("never", source, "nothing/", plainJSON)), "FAILED").Has(`{"FailureCode":%q}`, code))
		mustRefuse(t, h, "ResourceNotFoundException", "", "DescribeTable", `{"TableName":"never"}`)
	}
	h.Must(t, "DeleteTable", `{"TableName":%q}`, table)
}

func TestExportThenImportKeepsEveryType(t *testing.T) {
	t.Parallel()
	h, folder := startWithBuckets(t)
	roundTrip(t, h, "files", folder.read)
}

func TestAnImportReadsWhatItIsGivenAndNamesWhatItCannot(t *testing.T) {
	t.Parallel()
	h, folder := startWithBuckets(t)
	run := func(prefix, format, status, items string) cluster.Doc {
		t.Helper()
		table := cluster.Name()
		description := awaitJob(t, h, "Import", startImport(t, h, importRequest(table, "files", prefix, format)), status)
		check(t, audit.Same(prefix, audit.ByKey(tableItems(t, h, table)), itemsIn(t, h, items)))
		return description
	}

	const aws = "2026/AWSDynamoDB/01693685827463-2d8752fd/"
	for _, name := range []string{"manifest-summary.json", "manifest-summary.md5", "manifest-files.json", "manifest-files.md5"} {
		folder.write(t, aws+name, `{"itemCount":1}`)
	}
	folder.write(t, aws+"_started", "")
	folder.write(t, aws+"data/2yfqh6ecw43ktbnwyy5yqbzcqa.json.gz", gzipped(t, ""))
	folder.write(t, aws+"data/vlnkxfkrna7hxgu7yq7lxfhbzm.json.gz", gzipped(t, `{"Item":{"pk":{"S":"a"}}}`+"\n"))
	run(aws+"data/", gzipJSON, "COMPLETED", `{"pk":{"S":"a"}}`)
	run("2026", gzipJSON, "COMPLETED", `{"pk":{"S":"a"}}`)

	folder.write(t, "sheet.csv", "a|first\na|last\nb|\n")
	run("sheet", `"InputFormat":"CSV","InputFormatOptions":{"Csv":{"Delimiter":"|","HeaderList":["pk","g"]}}`, "COMPLETED", `{"pk":{"S":"a"},"g":{"S":"last"}} {"pk":{"S":"b"}}`)

	folder.write(t, "mixed/1", `{"Item":{"pk":{"S":"a"}}}`+"\n{\n"+`{"Item":{"pk":{"S":"`+strings.Repeat("k", 2049)+`"}}}`+"\n")
	folder.write(t, "mixed/2", gzipped(t, `{"Item":{"pk":{"S":"packed"}}}`))
	folder.write(t, "mixed/3", `{"Item":{"pk":{"S":"b"}}}`)
	failed := run("mixed/", plainJSON, "FAILED", `{"pk":{"S":"a"}} {"pk":{"S":"b"}}`)
	check(t, failed.Has(`{"FailureCode":"ItemValidationError","ErrorCount":3,"ImportedItemCount":2,"ProcessedItemCount":5}`))
	for _, place := range []string{"mixed/1, line 2", "mixed/1, line 3", "mixed/2, line 1"} {
		check(t, cluster.Want(strings.Contains(failed.At("FailureMessage").Text(), place), "%s is not in %s", place, failed))
	}
	mustRefuse(t, h, "ResourceInUseException", "", "ImportTable", "%s", importRequest(path.Base(failed.At("TableArn").Text()), "files", "sheet", plainJSON))
	mustRefuse(t, h, "ImportNotFoundException", "", "DescribeImport", `{"ImportArn":"%s0"}`, failed.At("ImportArn").Text())
}

func TestAnImportFailsOnAFolderWhoseNameIsNotUTF8(t *testing.T) {
	t.Parallel()
	h, folder := startWithBuckets(t)
	if err := os.Mkdir(folder.path("caf\xe9"), 0o700); err != nil {
		t.Skipf("this file system has no such names: %v", err)
	}
	failed := awaitJob(t, h, "Import", startImport(t, h, importRequest(cluster.Name(), "files", "", plainJSON)), "FAILED")
	check(t, cluster.Want(strings.Contains(failed.At("FailureMessage").Text(), "caf?"), "the folder is not named in %s", failed))
}

// itemsIn gives items, which spaces set apart, in the form that byKey gives a table's.
func itemsIn(t *testing.T, h *cluster.Host, items string) map[string]string {
	t.Helper()
	table, list := newTable(t, h, attributes("pk"), hashKey), strings.Fields(items)
	load(t, h, table, len(list), func(i int) string { return list[i] })
	return audit.ByKey(tableItems(t, h, table))
}

func TestABulkPutWritesToALiveTableAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	h, folder := startWithBuckets(t)
	table := newTable(t, h, attributes("pk", "g"), hashKey, globalG, streamed)
	putIndexed(t, h, table, "kept", "old")
	putIndexed(t, h, table, "replaced", "old")
	const lines = `{"Item":{"pk":{"S":"replaced"},"g":{"S":"new"}}}` + "\n" + `{"Item":{"pk":{"S":"unfit"},"g":{"N":"1"}}}` + "\n"
	folder.write(t, "in", lines)
	// The report lands under the input's prefix, and is not input.
	first := startBulkPut(t, h, bulkRequest(table, "files", ""))
	check(t, awaitJob(t, h, "BulkOperation", first, "COMPLETED_WITH_ERRORS").Has(
		`{"ProcessedItemCount":2,"FailedItemCount":1,"TotalInputBytes":%d,"ProcessedInputBytes":%[1]d,"TableDetails":[{"TableName":%q}]}`, len(lines), table))
	requireItems(t, h, table, itemsIn(t, h, `{"pk":{"S":"kept"},"g":{"S":"old"}} {"pk":{"S":"replaced"},"g":{"S":"new"}}`))
	checkDerived(t, h, table, "gsi")
	report, err := folder.read("reports/AWSDynamoDB/" + path.Base(first) + "/errors/00000001.json")
	check(t, err)
	check(t, cluster.Want(strings.HasPrefix(string(report), `{"S3Key":"in","Line":2,"Error":`), "the report is %s", report))
	mustRefuse(t, h, "ValidationException", "in progress", "CancelBulkOperation", `{"BulkOperationArn":%q}`, first)

	// At this rate the file takes a minute.
	folder.write(t, "slow", itemLines(600, bulkyItem))
	slow := startBulkPut(t, h, bulkRequest(table, "files", "slow", `"MaxWriteRequestUnits":1024`))
	cluster.Eventually(t, func() error { return cluster.Want(len(tableItems(t, h, table)) > 2, "nothing is written") })
	check(t, h.Must(t, "CancelBulkOperation", `{"BulkOperationArn":%q}`, slow).Has(`{"BulkOperationStatus":"CANCELLING"}`))
	check(t, cluster.Want(awaitJob(t, h, "BulkOperation", slow, "CANCELLED").At("ProcessedItemCount").Int() < 600, "all was written"))
	check(t, h.Must(t, "ListBulkOperations", `{}`).Has(`{"BulkOperationsSummaryList":[{"BulkOperationArn":%q},{"BulkOperationArn":%q}]}`, slow, first))
}

func TestABulkPutTakesTheHighestRate(t *testing.T) {
	t.Parallel()
	h, folder := startWithBuckets(t)
	folder.write(t, "in", `{"Item":{"pk":{"S":"a"}}}`)
	arn := startBulkPut(t, h, bulkRequest(newTable(t, h, attributes("pk"), hashKey), "files", "in", `"MaxWriteRequestUnits":9223372036854775807`))
	check(t, awaitJob(t, h, "BulkOperation", arn, "COMPLETED").Has(`{"ProcessedItemCount":1}`))
}

func TestNoPathLeadsOutOfAGrantedBucket(t *testing.T) {
	t.Parallel()
	folder := newBucketFolder(t)
	h := cluster.NewDatabase(t).Start(t, folder.flag(), "--bucket-grants=123456789012:files,210987654321:theirs")
	theirs := filepath.Join(string(folder), "theirs")
	folder.write(t, "../theirs/secret", `{"Item":{"pk":{"S":"secret"}}}`)
	table := newTable(t, h, attributes("pk"), hashKey)
	enableRecovery(t, h, table)
	for _, place := range [][3]string{
		{"theirs", "", "AccessDeniedException"}, {"..", "", "ValidationException"}, {"files/../theirs", "", "ValidationException"},
		{"files", "../theirs/", "ValidationException"}, {"files", "a/../../theirs", "ValidationException"},
		{"files", theirs, "ValidationException"}, {"files", `..\theirs`, "ValidationException"},
	} {
		mustRefuse(t, h, place[2], "bucket", "ImportTable", "%s", importRequest("new", place[0], place[1], plainJSON))
		mustRefuse(t, h, place[2], "bucket", "ExportTableToPointInTime", "%s", exportRequest(table, place[0], place[1]))
		mustRefuse(t, h, place[2], "bucket", "StartBulkPutItems", "%s", bulkRequest(table, place[0], place[1]))
	}
	mustRefuse(t, h, "AccessDeniedException", "210987654321", "ExportTableToPointInTime", "%s", exportRequest(table, "files", "x", `"S3BucketOwner":"210987654321"`))
	mustRefuse(t, h, "ValidationException", "S3SseAlgorithm", "ExportTableToPointInTime", "%s", exportRequest(table, "files", "x", `"S3SseAlgorithm":"AES256"`))

	check(t, os.Symlink("../theirs", folder.path("folder")))
	check(t, os.Symlink(filepath.Join(theirs, "secret"), folder.path("link")))
	for _, prefix := range []string{"folder/", "link"} {
		check(t, awaitJob(t, h, "Import", startImport(t, h, importRequest(cluster.Name(), "files", prefix, plainJSON)), "FAILED").Has(`{"FailureCode":"S3AccessDenied"}`))
	}
	check(t, awaitJob(t, h, "Export", startExport(t, h, exportRequest(table, "files", "folder")), "FAILED").Has(`{"FailureCode":"S3AccessDenied"}`))
	entries, err := os.ReadDir(theirs)
	check(t, cluster.Want(err == nil && len(entries) == 1, "the other bucket has %v: %v", entries, err))
}

func TestPlacesThatAreMissingOrWrongAreNamed(t *testing.T) {
	t.Parallel()
	mustRefuse(t, cluster.Shared(t), "ValidationException", "--bucket-dir or --s3-endpoint", "ImportTable", "%s", importRequest("new", "files", "", plainJSON))
	database := cluster.NewDatabase(t)
	for flag, words := range map[string]string{
		"--bucket-dir=missing": "a folder that exists", "--bucket-grants=files": "ACCOUNT:BUCKET", "--s3-endpoint=http://127.0.0.1:1": "needs credentials",
	} {
		err := database.NewHost(t, "--dev", flag).TryStart()
		check(t, cluster.Want(err != nil && strings.Contains(err.Error(), words), "%s: %v", flag, err))
	}
}
