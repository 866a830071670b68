package cluster

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

var rootKey = regexp.MustCompile(`account (\d{12})\..*\nexport AWS_ACCESS_KEY_ID=(\S+)\nexport AWS_SECRET_ACCESS_KEY=(\S+)\n`)

// RootKey reads the key that a command printed. It is empty if there is none.
func RootKey(printed string) aws.Credentials {
	match := rootKey.FindStringSubmatch(printed)
	if match == nil {
		return aws.Credentials{}
	}
	return aws.Credentials{AccountID: match[1], AccessKeyID: match[2], SecretAccessKey: match[3]}
}

// DataFile is the path of a file in the host's data folder, such as tls/ca.pem.
func (h *Host) DataFile(name string) string { return filepath.Join(h.Dir, "extenddb-data", name) }

// Init runs extenddb init, and has the host's clients use the root key and the CA that it makes.
// It comes before Start.
func (h *Host) Init(flags ...string) *Host {
	h.t.Helper()
	h.Credentials = RootKey(h.Run(h.t, append([]string{"init"}, flags...)...))
	return h.Trust(h.DataFile("tls/ca.pem"))
}

// Trust has the host's clients accept the certificates of one CA.
func (h *Host) Trust(file string) *Host {
	h.t.Helper()
	ca, err := os.ReadFile(file)
	if err != nil {
		h.t.Fatal(err)
	}
	h.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
	h.TLS.RootCAs.AppendCertsFromPEM(ca)
	return h
}

// Join is Init for a further host of first's database.
func (h *Host) Join(first *Host) *Host {
	h.t.Helper()
	h.Env = append(h.Env, "EXTENDDB_KEY_FILE="+first.DataFile("master.key"))
	h.Init().Credentials = first.Credentials
	return h
}

// NewAccount makes an account on a running host, and signs with its root key.
func (h *Host) NewAccount(t testing.TB) *Caller {
	t.Helper()
	return h.As(RootKey(h.Run(t, "account", "create", Name())))
}

// Caller is the SDK's clients of all four APIs, with one set of credentials.
type Caller struct {
	Host        *Host
	Credentials aws.Credentials
	clients     []any
}

// As returns a caller of the running host.
func (h *Host) As(key aws.Credentials) *Caller {
	config := h.Config()
	config.Credentials = credentials.StaticCredentialsProvider{Value: key}
	return &Caller{Host: h, Credentials: key, clients: []any{
		dynamodb.NewFromConfig(config), dynamodbstreams.NewFromConfig(config), sts.NewFromConfig(config), iam.NewFromConfig(config),
	}}
}

// Call is [Invoke] on whichever client has the operation, with a body that is a format.
func (c *Caller) Call(operation, format string, args ...any) (Doc, error) {
	for _, client := range c.clients {
		if reflect.ValueOf(client).MethodByName(operation).IsValid() {
			return Invoke(client, operation, fmt.Sprintf(format, args...))
		}
	}
	return Doc{}, fmt.Errorf("the SDK has no operation %s", operation)
}

// Must is Call for a request that must succeed.
func (c *Caller) Must(t testing.TB, operation, format string, args ...any) Doc {
	t.Helper()
	output, err := c.Call(operation, format, args...)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

// Refused is Call for a request that must fail with an error of the given type.
func (c *Caller) Refused(t testing.TB, code, operation, format string, args ...any) {
	t.Helper()
	if _, err := c.Call(operation, format, args...); Code(err) != code {
		t.Errorf("%s %s: got %v, want %s", operation, fmt.Sprintf(format, args...), err, code)
	}
}

// With returns a caller with the AccessKey or Credentials member of an answer.
func (c *Caller) With(key Doc) *Caller {
	return c.Host.As(aws.Credentials{
		AccountID: c.Credentials.AccountID, AccessKeyID: key.At("AccessKeyId").Text(),
		SecretAccessKey: key.At("SecretAccessKey").Text(), SessionToken: key.At("SessionToken").Text(),
	})
}

// NewUser makes a user with a key and, unless statements is empty, an inline policy of them.
func (c *Caller) NewUser(t testing.TB, name, statements string) *Caller {
	t.Helper()
	c.Must(t, "CreateUser", `{"UserName":%q}`, name)
	if statements != "" {
		c.Must(t, "PutUserPolicy", `{"UserName":%q,"PolicyName":"own","PolicyDocument":%q}`, name, Policy(statements))
	}
	return c.With(c.Must(t, "CreateAccessKey", `{"UserName":%q}`, name).At("AccessKey"))
}

// Policy is the document with these statements.
func Policy(statements string) string {
	return `{"Version":"2012-10-17","Statement":[` + statements + `]}`
}
