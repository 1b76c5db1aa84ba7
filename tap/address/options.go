package address

import (
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"
)

// tlsAliases are the names that pymongo 3, Node, Java, the old shell and Studio
// 3T have for the TLS options, in lower case.
var tlsAliases = map[string]string{
	"ssl_ca_certs": "tlsCAFile", "sslca": "tlsCAFile", "sslcafile": "tlsCAFile", "3t.rootcapath": "tlsCAFile",
	"ssl_certfile": "tlsCertificateKeyFile", "sslcert": "tlsCertificateKeyFile", "sslpemkeyfile": "tlsCertificateKeyFile",
	"3t.clientcertpath": "tlsCertificateKeyFile",
	"ssl_keyfile":       "tlsPrivateKeyFile", "sslkey": "tlsPrivateKeyFile",
	"ssl_pem_passphrase": "tlsCertificateKeyFilePassword", "sslpass": "tlsCertificateKeyFilePassword",
	"sslpemkeypassword":           "tlsCertificateKeyFilePassword",
	"sslallowinvalidcertificates": "tlsAllowInvalidCertificates",
	"sslallowinvalidhostnames":    "tlsAllowInvalidHostnames", "sslinvalidhostnameallowed": "tlsAllowInvalidHostnames",
}

var (
	secretOption   = regexp.MustCompile(`(?i)pass|pwd|secret|token`)
	securityOption = regexp.MustCompile(`(?i)ssl|tls|cert|auth[ms]|gssapi|sasl|user|pass|proxy|ssh|aws|encrypt`)
)

// translateOption returns an option as the driver knows it. The name is empty
// if the option only asks for what is the default.
func translateOption(name, value string) (string, string) {
	lowerName, lowerValue := strings.ToLower(name), strings.ToLower(value)
	if !secretOption.MatchString(name) && (lowerValue == "true" || lowerValue == "false") {
		value = lowerValue
	}
	switch lowerName {
	case "ssl_cert_reqs":
		return "tlsAllowInvalidCertificates", strconv.FormatBool(strings.HasSuffix(lowerValue, "cert_none") || value == "0")
	case "sslvalidate":
		return "tlsAllowInvalidCertificates", strconv.FormatBool(value == "false")
	case "ssl_match_hostname":
		return "tlsAllowInvalidHostnames", strconv.FormatBool(value == "false")
	case "readpreferencetags":
		return name, value
	}
	switch {
	case value == "", lowerName == "authmechanism" && lowerValue == "default",
		lowerName == "connect" && lowerValue != "direct", lowerName == "maxstalenessseconds" && value == "-1":
		return "", ""
	case strings.HasSuffix(lowerName, "timeoutms") && (value == "0" || value == "-1"):
		// These ask for no bound, and every wait has one.
		return "", ""
	case tlsAliases[lowerName] != "":
		return tlsAliases[lowerName], value
	}
	return name, value
}

// translateOptions rewrites the options of other clients. One that a setting or
// a standard option overrides is left as it is, and so is reported as unused.
func (a *Address) translateOptions(c Connection) {
	given := Address{options: a.options}
	plain := strings.EqualFold(given.Option("tls"), "false") || strings.EqualFold(given.Option("ssl"), "false")
	ownCertificate := c.TLSCertificateKey != "" || given.Option("tlsCertificateKeyFile") != ""
	overridden := map[string]bool{"tlsCAFile": c.TLSCA != "", "tlsCertificateKeyFile": ownCertificate, "tlsPrivateKeyFile": ownCertificate}
	a.options = nil
	for _, option := range given.options {
		if secretOption.MatchString(option[0]) {
			a.secrets = append(a.secrets, option[1])
		}
		switch name, value := translateOption(option[0], option[1]); {
		case name == "":
		case name != option[0] && (plain || overridden[name] || given.Option(name) != ""):
			a.options = append(a.options, option)
		default:
			a.options = append(a.options, [2]string{name, value})
		}
	}
	// Beside a file for the key, the other file holds only the certificate.
	if a.Option("tlsPrivateKeyFile") != "" && !ownCertificate {
		for i, option := range a.options {
			if option[0] == "tlsCertificateKeyFile" {
				a.options[i][0] = "tlsCertificateFile"
			}
		}
	}
}

// socketTimeout returns the socketTimeoutMS option, or zero.
func (a *Address) socketTimeout() time.Duration {
	milliseconds, _ := strconv.Atoi(a.Option("socketTimeoutMS"))
	return time.Duration(max(0, milliseconds)) * time.Millisecond
}

// unusedOptions returns the names of the options that have no effect.
func (a *Address) unusedOptions(usesTLS bool) (names []string) {
	for _, option := range a.options {
		unused := false
		switch strings.ToLower(option[0]) {
		case "uuidrepresentation":
		case "timeoutms":
			unused = true
		case "tlsallowinvalidcertificates", "tlsallowinvalidhostnames":
			unused = !usesTLS && option[1] == "true"
		default:
			alone := Address{scheme: "mongodb", hosts: "host", options: [][2]string{option}}
			parsed, err := connstring.Parse(alone.uri())
			unused = err == nil && len(parsed.UnknownOptions) > 0
		}
		if unused && !slices.Contains(names, option[0]) {
			names = append(names, option[0])
		}
	}
	return names
}

// reportUnused names options, and never their values, which may be secret.
func reportUnused(names []string, log *slog.Logger) {
	var harmless, weighty []string
	for _, name := range names {
		if securityOption.MatchString(name) {
			weighty = append(weighty, name)
		} else {
			harmless = append(harmless, name)
		}
	}
	if harmless != nil {
		log.Info("these connection options are not used: " + strings.Join(harmless, ", "))
	}
	if weighty != nil {
		log.Warn("these connection options are not used, though they may be meant to change TLS, the route or the login: " +
			strings.Join(weighty, ", ") + ". The settings for that are tls_ca, tls_certificate_key, ssh_tunnel, username and password")
	}
}
