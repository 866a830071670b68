package sdk

import (
	"errors"
	"net/url"
	"strings"
	"testing"
)

func TestURLErrorsHoldNoPassword(t *testing.T) {
	parse := func(text string) (*url.URL, error) {
		if strings.Contains(text, "bad=") {
			return nil, errors.New("bad option in " + text)
		}
		return url.Parse(text)
	}
	for text, want := range map[string]string{
		"db://user:hunter2%zz@host/name":            "percent-encode",
		"db://user:12/hunter2@host/name":            "percent-encode",
		"db://user:a@hunter2@host/name":             "percent-encode",
		"db://user:12?hunter2@host/name":            "percent-encode",
		"db://user:hunter2@host/name?bad=1":         "bad option",
		"db://host/name?sslpassword=hunter2&bad=1":  "bad option",
		"host=somewhere user=user password=hunter2": "must have the form",
	} {
		_, err := ParseURL(text, parse)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no password", text, err, want)
		}
	}
	if parsed, err := ParseURL("db://user:a%40b@host/name", parse); err != nil || parsed.User.String() != "user:a%40b" {
		t.Errorf("a good URL gave %v and %v", parsed, err)
	}
}
