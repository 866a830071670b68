package e2e_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/extenddb-go/extenddb/e2e/cluster"
)

const unknownKey = "UnrecognizedClientException"

func trusting(principal, condition string) string {
	if condition != "" {
		condition = `,"Condition":` + condition
	}
	return cluster.Policy(fmt.Sprintf(`{"Effect":"Allow","Principal":{"AWS":%q},"Action":["sts:AssumeRole","sts:TagSession"]%s}`, principal, condition))
}

func TestIdentities(t *testing.T) {
	t.Parallel()
	h := startSecure(t).Host
	for name, test := range map[string]func(*testing.T, *cluster.Caller){
		"groups, versions and boundaries": managedPolicies, "roles": roleSessions, "records": identityRecords, "delegation": delegatedManagement,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, h.NewAccount(t))
		})
	}
}

func managedPolicies(t *testing.T, root *cluster.Caller) {
	user := root.NewUser(t, "ann", "")
	arn := root.Must(t, "CreatePolicy", `{"PolicyName":"lists","Path":"/team/","PolicyDocument":%q}`, cluster.Policy(allowing("dynamodb:List*", "*", ""))).At("Policy.Arn")
	root.Must(t, "CreateGroup", `{"GroupName":"team"}`)
	root.Must(t, "AttachGroupPolicy", `{"GroupName":"team","PolicyArn":%s}`, arn)
	for _, step := range []struct {
		operation, body string
		allowed         bool
	}{
		{"AddUserToGroup", `{"GroupName":"TEAM","UserName":"Ann"}`, true},
		{"CreatePolicyVersion", fmt.Sprintf(`{"PolicyArn":%s,"SetAsDefault":true,"PolicyDocument":%q}`, arn, cluster.Policy(allowing("iam:*", "*", ""))), false},
		{"SetDefaultPolicyVersion", fmt.Sprintf(`{"PolicyArn":%s,"VersionId":"v1"}`, arn), true},
		{"PutUserPermissionsBoundary", `{"UserName":"ann","PermissionsBoundary":"arn:aws:iam::aws:policy/IAMFullAccess"}`, false},
		{"DeleteUserPermissionsBoundary", `{"UserName":"ann"}`, true},
		{"PutGroupPolicy", fmt.Sprintf(`{"GroupName":"team","PolicyName":"no","PolicyDocument":%q}`, cluster.Policy(denying("*", "*", ""))), false},
		{"DeleteGroupPolicy", `{"GroupName":"team","PolicyName":"no"}`, true},
		{"RemoveUserFromGroup", `{"GroupName":"team","UserName":"ann"}`, false},
		{"AttachUserPolicy", `{"UserName":"ann","PolicyArn":"arn:aws:iam::aws:policy/AmazonDynamoDBReadOnlyAccess"}`, true},
	} {
		root.Must(t, step.operation, "%s", step.body)
		if _, err := user.Call("ListTables", "{}"); step.allowed != (err == nil) || err != nil && cluster.Code(err) != accessDenied {
			t.Errorf("after %s: %v", step.operation, err)
		}
	}
	check(t, root.Must(t, "GetPolicy", `{"PolicyArn":%s}`, arn).Has(`{"Policy":{"AttachmentCount":1,"DefaultVersionId":"v1"}}`))
	root.Refused(t, "DeleteConflict", "DeletePolicyVersion", `{"PolicyArn":%s,"VersionId":"v1"}`, arn)
	root.Must(t, "DeletePolicyVersion", `{"PolicyArn":%s,"VersionId":"v2"}`, arn)
	root.Refused(t, "DeleteConflict", "DeletePolicy", `{"PolicyArn":%s}`, arn)
	root.Must(t, "DetachGroupPolicy", `{"GroupName":"team","PolicyArn":%s}`, arn)
	root.Must(t, "DeletePolicy", `{"PolicyArn":%s}`, arn)
	check(t, root.Must(t, "ListPolicies", `{"Scope":"Local"}`).Has(`{"Policies":[]}`))
}

func roleSessions(t *testing.T, root *cluster.Caller) {
	partner := root.Host.NewAccount(t)
	create := fmt.Sprintf(`{"RoleName":"app","AssumeRolePolicyDocument":%q}`, trusting(partner.Credentials.AccountID, `{"StringEquals":{"sts:ExternalId":"agreed"}}`))
	arn := root.Must(t, "CreateRole", "%s", create).At("Role.Arn")
	root.Must(t, "PutRolePolicy", `{"RoleName":"app","PolicyName":"own","PolicyDocument":%q}`,
		cluster.Policy(allowing("dynamodb:*", "*", `{"StringEquals":{"aws:PrincipalTag/team":"red"}}`)))
	const assume = `{"RoleArn":%s,"RoleSessionName":"visit","ExternalId":%q,"Tags":[{"Key":"Team","Value":%q}]%s}`
	visitor := partner.NewUser(t, "visitor", allowing("sts:*", "*", ""))
	partner.NewUser(t, "stranger", "").Refused(t, "AccessDenied", "AssumeRole", assume, arn, "agreed", "red", "")
	root.Refused(t, "AccessDenied", "AssumeRole", assume, arn, "agreed", "red", "")
	visitor.Refused(t, "AccessDenied", "AssumeRole", assume, arn, "guessed", "red", "")
	visitor.Refused(t, "ValidationError", "AssumeRole", assume, arn, "agreed", "red", `,"DurationSeconds":7200`)
	root.With(visitor.Must(t, "AssumeRole", assume, arn, "agreed", "blue", "").At("Credentials")).Refused(t, accessDenied, "ListTables", "{}")

	narrowed := fmt.Sprintf(`,"Policy":%q`, cluster.Policy(allowing("dynamodb:ListTables", "*", "")))
	session := root.With(visitor.Must(t, "AssumeRole", assume, arn, "agreed", "red", narrowed).At("Credentials"))
	check(t, session.Must(t, "GetCallerIdentity", "{}").Has(`{"Account":%q,"Arn":"arn:aws:sts::%[1]s:assumed-role/app/visit"}`, root.Credentials.AccountID))
	session.Must(t, "ListTables", "{}")
	session.Refused(t, accessDenied, "DescribeLimits", "{}")
	session.Refused(t, "AccessDenied", "GetSessionToken", "{}")

	root.Must(t, "DeleteRolePolicy", `{"RoleName":"app","PolicyName":"own"}`)
	root.Must(t, "DeleteRole", `{"RoleName":"app"}`)
	root.Must(t, "CreateRole", "%s", create)
	session.Refused(t, unknownKey, "ListTables", "{}")
}

func identityRecords(t *testing.T, root *cluster.Caller) {
	for _, name := range []string{"c", "A", "b"} {
		root.Must(t, "CreateUser", `{"UserName":%q,"Path":"/<x>&/","Tags":[{"Key":"k","Value":"1"}]}`, name)
	}
	page := root.Must(t, "ListUsers", `{"MaxItems":2}`)
	check(t, page.Has(`{"IsTruncated":true,"Users":[{"UserName":"A","Path":"/<x>&/"},{"UserName":"b"}]}`))
	check(t, root.Must(t, "ListUsers", `{"Marker":%s}`, page.At("Marker")).Has(`{"IsTruncated":null,"Users":[{"UserName":"c"}]}`))
	root.Must(t, "TagUser", `{"UserName":"b","Tags":[{"Key":"K","Value":"2"}]}`)
	check(t, root.Must(t, "GetUser", `{"UserName":"b"}`).At("User.Tags").Equals(`[{"Key":"K","Value":"2"}]`))

	document := cluster.Policy(allowing("dynamodb:GetItem", "*", `{"StringEquals": {"aws:UserAgent":"a+b <é>"}}`))
	root.Must(t, "PutUserPolicy", `{"UserName":"b","PolicyName":"p","PolicyDocument":%q}`, document)
	stored, err := url.PathUnescape(root.Must(t, "GetUserPolicy", `{"UserName":"b","PolicyName":"p"}`).At("PolicyDocument").Text())
	check(t, cluster.Want(stored == document, "the policy came back as %s, %v", stored, err))
	root.Must(t, "CreateAccessKey", `{"UserName":"c"}`)
	key := root.Must(t, "CreateAccessKey", `{"UserName":"c"}`).At("AccessKey.AccessKeyId")
	for _, refusal := range [][3]string{
		{"EntityAlreadyExists", "CreateUser", `{"UserName":"a"}`},
		{"ValidationError", "CreateUser", `{"UserName":"a/b"}`},
		{"NoSuchEntity", "CreateUser", `{"UserName":"d","PermissionsBoundary":"arn:aws:iam::aws:policy/None"}`},
		{"NoSuchEntity", "GetUser", `{"UserName":"d"}`},
		{"NoSuchEntity", "DeleteAccessKey", `{"UserName":"b","AccessKeyId":` + key.String() + `}`},
		{"LimitExceeded", "CreateAccessKey", `{"UserName":"c"}`},
		{"DeleteConflict", "DeleteUser", `{"UserName":"c"}`},
		{"MalformedPolicyDocument", "PutUserPolicy", `{"UserName":"b","PolicyName":"p","PolicyDocument":"{}"}`},
		{"AccessDenied", "DeletePolicy", `{"PolicyArn":"arn:aws:iam::aws:policy/IAMFullAccess"}`},
		{"ValidationError", "GetSessionToken", `{"TokenCode":"123456"}`},
		{"InvalidAction", "CreateLoginProfile", `{"UserName":"b"}`},
	} {
		root.Refused(t, refusal[0], refusal[1], "%s", refusal[2])
	}
}

func delegatedManagement(t *testing.T, root *cluster.Caller) {
	const boundary = "arn:aws:iam::aws:policy/AmazonDynamoDBReadOnlyAccess"
	lead := root.NewUser(t, "lead", allowing("iam:*", "arn:aws:iam::*:user/team/*", `{"StringEquals":{"iam:PermissionsBoundary":"`+boundary+`"}}`))
	root.Must(t, "CreateUser", `{"UserName":"unbounded","Path":"/team/"}`)
	lead.Must(t, "CreateUser", `{"UserName":"new","Path":"/team/","PermissionsBoundary":%q}`, boundary)
	lead.Must(t, "CreateAccessKey", `{"UserName":"new"}`)
	lead.Refused(t, "AccessDenied", "CreateUser", `{"UserName":"free","Path":"/team/"}`)
	lead.Refused(t, "AccessDenied", "CreateUser", `{"UserName":"outside","PermissionsBoundary":%q}`, boundary)
	lead.Refused(t, "AccessDenied", "CreateAccessKey", `{"UserName":"unbounded"}`)
	lead.Refused(t, "AccessDenied", "GetUser", `{"UserName":"missing"}`)
	root.With(root.Must(t, "GetSessionToken", "{}").At("Credentials")).Refused(t, "AccessDenied", "ListUsers", "{}")
}

func TestDevServesIAMOnTheSharedAccount(t *testing.T) {
	t.Parallel()
	h := cluster.Shared(t)
	anyone, name := h.As(h.Credentials), cluster.Name()
	check(t, anyone.Must(t, "GetCallerIdentity", "{}").Has(`{"Account":"123456789012"}`))
	anyone.NewUser(t, name, denying("*", "*", "")).Must(t, "ListTables", "{}")
	check(t, anyone.Must(t, "ListUserPolicies", `{"UserName":%q}`, name).Has(`{"PolicyNames":["own"]}`))
}

func TestAuditLogHasChangesAndDenialsButNoSecrets(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "audit.log")
	root := startSecure(t, "--audit-log", file, "--log-level", "debug", "--log-format", "json")
	h := root.Host
	user, table := root.NewUser(t, "ann", ""), newTable(t, h, attributes("pk"), hashKey)
	root.Must(t, "PutItem", `{"TableName":%q,"Item":{"pk":{"S":"a"}}}`, table)
	user.Refused(t, accessDenied, "Scan", `{"TableName":%q}`, table)
	user.Credentials.SecretAccessKey += "x"
	h.As(user.Credentials).Refused(t, "InvalidSignatureException", "ListTables", "{}")
	h.Run(t, "settings", "set", "index_propagation_delay_ms", "5")
	h.Stop()

	written, err := os.ReadFile(file)
	check(t, err)
	lines := strings.Split(strings.TrimSpace(string(written)), "\n")
	wanted := [][]string{
		{`"iam:CreateUser"`, ":user/ann", `:root"`, `"outcome":"ok"`, `"source":"127.0.0.1"`},
		{`"iam:CreateAccessKey"`, user.Credentials.AccessKeyID}, {`"dynamodb:CreateTable"`, table},
		{`"denial"`, `"dynamodb:Scan"`, ":user/ann"}, {`"denial"`, "InvalidSignatureException", user.Credentials.AccessKeyID, `"principal":""`},
		{`"extenddb:SetSetting"`, "index_propagation_delay_ms=5"},
	}
	check(t, cluster.Want(len(lines) == len(wanted), "the audit log is:\n%s", written))
	for i, parts := range wanted {
		for _, part := range parts {
			check(t, cluster.Want(strings.Contains(lines[i], part), "%s lacks %s", lines[i], part))
		}
	}
	_, id, _ := strings.Cut(lines[0], `"request_id":`)
	check(t, cluster.Want(strings.Contains(h.Log(), id[:20]), "the request %.20s is not in the server's log", id))
	for _, secret := range []string{root.Credentials.SecretAccessKey, strings.TrimSuffix(user.Credentials.SecretAccessKey, "x")} {
		check(t, cluster.Want(!strings.Contains(h.Log()+string(written), secret), "a secret is logged"))
	}
}
