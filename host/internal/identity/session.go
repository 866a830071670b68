package identity

import (
	"encoding/base64"
	"time"

	"github.com/extenddb-go/extenddb/host/internal/sigv4"
	"github.com/extenddb-go/extenddb/host/internal/storage"
)

// Session is what temporary credentials stand for. It is stored nowhere but in their token, sealed.
type Session struct {
	Account         string
	Issued, Expires time.Time
	Secret          string

	// SourceKey is the access key that GetSessionToken was called with. The session ends with it.
	SourceKey string `json:",omitzero"`

	// The rest is for a session of a role, which ends with the role.
	Role, RoleID, Name string            `json:",omitzero"`
	Policy             string            `json:",omitzero"`
	PolicyARNs         []string          `json:",omitempty"`
	Tags               map[string]string `json:",omitempty"`
}

func sessionPurpose(keyID string) string { return "session of " + keyID }

// ARN names a session of a role.
func (s *Session) ARN() string {
	return "arn:aws:sts::" + s.Account + ":assumed-role/" + s.Role + "/" + s.Name
}

// UserID is the id of a session of a role.
func (s *Session) UserID() string { return s.RoleID + ":" + s.Name }

// Issue makes the credentials of a session.
func (d *Directory) Issue(s Session, lifetime time.Duration) (*Credentials, error) {
	s.Issued, s.Secret = time.Now().Truncate(time.Second), newSecret()
	s.Expires = s.Issued.Add(lifetime)
	record, err := storage.EncodeRecord(s)
	id := newID("ASIA")
	return &Credentials{
		Account: s.Account, KeyID: id, Secret: s.Secret, Expires: s.Expires,
		SessionToken: base64.StdEncoding.EncodeToString(d.master.seal(sessionPurpose(id), record)),
	}, err
}

func (d *Directory) openSession(keyID, token string) (*Session, error) {
	sealed, err := base64.StdEncoding.DecodeString(token)
	if err != nil {
		return nil, sigv4.ErrUnknownKey
	}
	record, err := d.master.open(sessionPurpose(keyID), sealed)
	if err != nil {
		return nil, sigv4.ErrUnknownKey
	}
	s := &Session{}
	return s, storage.DecodeRecord(record, s)
}
