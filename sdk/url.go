package sdk

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var passwordOption = regexp.MustCompile(`(?i)(password=)[^&]*`)

// ParseURL runs a driver's parser on a storage URL, and keeps passwords out of the error.
//
// Drivers quote the parts of a URL that they cannot read, and take an unescaped password for a
// host or a path. So the error given is the one for the same URL without its passwords.
func ParseURL[T any](url string, parse func(url string) (T, error)) (parsed T, err error) {
	errEscape := errors.New("the storage URL is malformed: percent-encode the user and the password, and write any other @ as %40")
	scheme, rest, found := strings.Cut(url, "://")
	if !found {
		return parsed, errors.New("the storage URL must have the form scheme://user:password@host:port/database")
	}
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		if strings.ContainsAny(rest[:at], "/?#@") {
			return parsed, errEscape
		}
		rest = "user:password" + rest[at:]
	}
	if parsed, err = parse(url); err == nil {
		return parsed, nil
	}
	if _, err := parse(scheme + "://" + passwordOption.ReplaceAllString(rest, "${1}x")); err != nil {
		return parsed, fmt.Errorf("the storage URL cannot be used: %w", err)
	}
	return parsed, errEscape
}
