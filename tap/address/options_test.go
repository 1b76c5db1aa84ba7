package address

import (
	"bytes"
	"log/slog"
	"testing"

	. "tap-mongodb/singer/singertest"
)

func TestOtherClientsOptionsAreTranslated(t *testing.T) {
	for given, want := range map[string]string{
		"connect=false&authMechanism=DEFAULT&authSource=&w=1":           "w=1",
		"connectTimeoutMS=0&serverSelectionTimeoutMS=-1&connect=direct": "connect=direct",
		"ssl=True&ssl_match_hostname=False&ssl_cert_reqs=ssl.CERT_NONE": "ssl=true&tlsAllowInvalidHostnames=true&tlsAllowInvalidCertificates=true",
		"sslValidate=true&sslCA=a":                                      "tlsAllowInvalidCertificates=false&tlsCAFile=a",
		"ssl_certfile=a&ssl_pem_passphrase=True":                        "tlsCertificateKeyFile=a&tlsCertificateKeyFilePassword=True",
		"ssl_certfile=a&ssl_keyfile=b":                                  "tlsCertificateFile=a&tlsPrivateKeyFile=b",
		"tlsAllowInvalidCertificates=false&ssl_cert_reqs=CERT_NONE":     "tlsAllowInvalidCertificates=false&ssl_cert_reqs=CERT_NONE",
		"ssl=false&ssl_ca_certs=a":                                      "ssl=false&ssl_ca_certs=a",
		"ssl=true;replicaSet=a":                                         "ssl=true&replicaSet=a",
		"appName=a;b":                                                   "appName=a%3Bb",
	} {
		address, err := Connection{String: "mongodb://h/?" + given}.Resolve()
		Check(t, err)
		Equal(t, "mongodb://h/?"+want, address.uri())
	}
}

func TestUnusedOptionsAreNamedWithoutTheirValues(t *testing.T) {
	address, err := Connection{String: "mongodb://h/?3t.uriVersion=3&timeoutMS=5&socketTimeoutMS=5&uuidRepresentation=standard&w=1&" +
		"tlsCRLFile=hunter2&proxyPassword=hunter2&3t.ssh=true&tlsAllowInvalidHostnames=true"}.Resolve()
	Check(t, err)
	var log bytes.Buffer
	reportUnused(address.unusedOptions(false), slog.New(slog.NewTextHandler(&log, nil)))
	Contains(t, log.String(), `not used: 3t.uriVersion, timeoutMS"`, "WARN", "login: tlsCRLFile, proxyPassword, 3t.ssh, tlsAllowInvalidHostnames.")
	Lacks(t, log.String(), "hunter2")
}
