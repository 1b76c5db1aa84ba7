// Package address reads the settings that say where MongoDB is and how to log in, and connects.
package address

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"

	"tap-mongodb/singer"
	"tap-mongodb/singer/tunnel"
	"tap-mongodb/tap/source"
)

// Connection holds the settings that say where MongoDB is and how to log in.
type Connection struct {
	String            string           `json:"mongodb_connection_string"`
	CredentialJSON    string           `json:"documentdb_credential_json_string"`
	ExtraOptionsJSON  string           `json:"documentdb_credential_json_extra_options"`
	Username          string           `json:"username"`
	Password          string           `json:"password"`
	TLSCA             string           `json:"tls_ca"`
	TLSCertificateKey string           `json:"tls_certificate_key"`
	Tunnel            *tunnel.Settings `json:"ssh_tunnel"`
}

// Address is a Connection that has been checked and put together.
type Address struct {
	// Database is the one in the connection string, if any.
	Database string

	scheme, hosts      string
	username, password string
	options            [][2]string // in order, since readPreferenceTags repeats
	ca, certificateKey []byte
	tunnel             *tunnel.Config
	secrets            []string
}

// Resolve checks the settings without touching the network. No error quotes them.
func (c Connection) Resolve() (*Address, error) {
	a := &Address{}
	var err error
	switch {
	case c.CredentialJSON != "":
		err = label("documentdb_credential_json_string", a.readCredentials(c.CredentialJSON))
	case c.String != "":
		err = label("mongodb_connection_string", a.readString(c.String))
	default:
		err = errors.New("no server is set: give mongodb_connection_string, or documentdb_credential_json_string, in a --config file")
	}
	if err == nil && c.ExtraOptionsJSON != "" {
		err = label("documentdb_credential_json_extra_options", a.readOptions(c.ExtraOptionsJSON))
	}
	if err == nil {
		a.translateOptions(c)
		err = a.readTLS(c)
	}
	if err == nil && c.Tunnel != nil {
		a.tunnel, err = c.Tunnel.Resolve()
		err = label("ssh_tunnel", err)
	}
	if err != nil {
		return nil, err
	}

	a.secrets = append(a.secrets, a.password, c.Password)
	for property := range strings.SplitSeq(a.Option("authMechanismProperties"), ",") {
		if name, value, _ := strings.Cut(property, ":"); strings.Contains(name, "TOKEN") {
			a.secrets = append(a.secrets, value)
		}
	}
	a.username, a.password = cmp.Or(c.Username, a.username), cmp.Or(c.Password, a.password)
	if a.password != "" && a.username == "" {
		return nil, errors.New("password is set, but no username is")
	}
	return a, nil
}

func label(setting string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", setting, err)
	}
	return nil
}

// Secrets returns the texts that no output may hold.
func (a *Address) Secrets() []string {
	secrets := slices.Clone(a.secrets)
	for _, secret := range a.secrets {
		secrets = append(secrets, escape(secret))
	}
	return secrets
}

// Option returns the last value of a connection option, whatever its case.
func (a *Address) Option(name string) (value string) {
	for _, option := range a.options {
		if strings.EqualFold(option[0], name) {
			value = option[1]
		}
	}
	return value
}

func (a *Address) setOption(name, value string) {
	a.options = slices.DeleteFunc(a.options, func(option [2]string) bool { return strings.EqualFold(option[0], name) })
	a.options = append(a.options, [2]string{name, value})
}

// connectionString matches a string in which no character is out of place. The
// driver would take a stray piece of a password for a host, and quote it.
var connectionString = regexp.MustCompile(`^(mongodb(?:\+srv)?)://` +
	`(?:([^:@/?]*)(?::([^@/?]*))?@)?` + // user and password
	`((?:(?:\[[^\]@/?]+\]|[^:@/?,\s]+)(?::\d+)?,?)+)` + // hosts
	`(?:/([^@/?]*))?` + // database
	`(?:\?&*((?:[\w.-]+=[^&]*(?:&+|$))*))?$`) // options

func (a *Address) readString(text string) error {
	if !strings.HasPrefix(text, "mongodb://") && !strings.HasPrefix(text, "mongodb+srv://") {
		return errors.New("it must begin with mongodb:// or mongodb+srv://")
	}
	malformed := errors.New("it is not of the form mongodb://user:password@host:port/database?option=value. " +
		"If the password holds any of % + / ? @, percent-encode them, or give it as typed in the password setting")
	parts := connectionString.FindStringSubmatch(text)
	if parts == nil {
		return malformed
	}
	a.scheme, a.hosts = parts[1], parts[4]
	var failed error
	unescape := func(text string) string {
		plain, err := url.PathUnescape(text)
		failed = errors.Join(failed, err)
		return plain
	}
	a.username, a.password, a.Database = unescape(parts[2]), unescape(parts[3]), unescape(parts[5])
	a.secrets = append(a.secrets, parts[3])
	separator := "&"
	if !strings.Contains(parts[6], "&") && semicolonOptions.MatchString(parts[6]) {
		separator = ";"
	}
	for option := range strings.SplitSeq(parts[6], separator) {
		name, value, isOption := strings.Cut(option, "=")
		// After "user:123?x=", an @ in the value ends a password, not an option.
		if parts[2] == "" && strings.Contains(value, "@") && !mayHoldAt(name) {
			return malformed
		}
		if isOption {
			a.options = append(a.options, [2]string{name, unescape(value)})
		}
	}
	if failed != nil {
		return malformed
	}
	return nil
}

var optionsWithAt = []string{"appname", "authmechanismproperties", "tlscafile", "tlscertificatekeyfile", "tlscertificatekeyfilepassword"}

func mayHoldAt(option string) bool {
	option = strings.ToLower(option)
	return slices.Contains(optionsWithAt, option) || tlsAliases[option] != "" || strings.HasPrefix(option, "3t.")
}

// semicolonOptions matches options that are separated as older Java and Python drivers allow.
var semicolonOptions = regexp.MustCompile(`^(?:[\w.-]+=[^;]*(?:;|$))+$`)

func (a *Address) readCredentials(text string) error {
	if err := singer.DecodeJSON([]byte(text), new(map[string]json.RawMessage)); err != nil {
		return err
	}
	field := func(name string) string { return gjson.Get(text, name).String() }
	host := strings.TrimSpace(field("host"))
	a.scheme, a.hosts = "mongodb", net.JoinHostPort(host, cmp.Or(strings.TrimSpace(field("port")), "27017"))
	if host == "" || !connectionString.MatchString("mongodb://"+a.hosts) || strings.ContainsAny(a.hosts, "@/?") {
		return errors.New(`it needs a "host" that is a plain host name, and a "port" that is a number`)
	}
	a.username, a.password = field("username"), field("password")
	if strings.EqualFold(field("ssl"), "true") {
		a.setOption("tls", "true")
	}
	return nil
}

func (a *Address) readOptions(text string) error {
	var extra singer.Object
	if err := singer.DecodeJSON([]byte(text), &extra); err != nil {
		return err
	}
	for _, option := range extra {
		name, value := option.Name, gjson.ParseBytes(option.Value).String()
		if strings.EqualFold(name, "ssl") {
			name = "tls"
		}
		if lower := strings.ToLower(value); lower == "true" || lower == "false" {
			value = lower
		}
		a.setOption(name, value)
	}
	return nil
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func (a *Address) uri() string {
	uri := a.scheme + "://"
	if a.password != "" {
		uri += escape(a.username) + ":" + escape(a.password) + "@"
	} else if a.username != "" {
		uri += escape(a.username) + "@"
	}
	uri += a.hosts + "/" + escape(a.Database)
	separator := "?"
	for _, option := range a.options {
		uri += separator + escape(option[0]) + "=" + escape(option[1])
		separator = "&"
	}
	return uri
}

// selectionTimeout reports an unreachable server within ten seconds.
const selectionTimeout = 8 * time.Second

// clientOptions looks up SRV records, if the string has them.
func (a *Address) clientOptions() (*options.ClientOptions, error) {
	settings := options.Client().SetAppName("tap-mongodb").SetServerSelectionTimeout(selectionTimeout).
		SetConnectTimeout(source.HandshakeTimeout).ApplyURI(a.uri())
	// timeoutMS would end a query that is only slow, and clashes with a command's own maxTimeMS.
	settings.Timeout = nil
	if err := settings.Validate(); err != nil {
		return nil, a.explainRefusal(err)
	}
	// An SRV string nearly always names a hosted cluster, where the link is the limit.
	if a.scheme == "mongodb+srv" && a.Option("compressors") == "" {
		settings.SetCompressors([]string{"snappy"})
	}
	if err := a.applyTLS(settings); err != nil {
		return nil, &SettingError{err}
	}
	return settings, nil
}

// explainRefusal finds the cause that the driver leaves out for fear of quoting a password.
func (a *Address) explainRefusal(err error) error {
	for _, option := range a.options {
		alone := Address{scheme: "mongodb", hosts: "host", options: [][2]string{option}}
		if _, refused := connstring.Parse(alone.uri()); refused != nil {
			return &SettingError{fmt.Errorf("the connection option %s has a value that the driver refuses", option[0])}
		}
	}
	if a.scheme == "mongodb+srv" && errors.Is(err, connstring.ErrInvalidConnString) {
		return fmt.Errorf("cannot use the SRV record of %s; check that mongodb_connection_string has one host name, "+
			"with no port, and that this machine's DNS finds it", a.hosts)
	}
	return &SettingError{fmt.Errorf("mongodb_connection_string: %w", err)}
}
