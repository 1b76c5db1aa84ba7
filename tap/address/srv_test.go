package address

import (
	"net"
	"testing"

	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/dns"

	. "tap-mongodb/singer/singertest"
)

// No DNS server can be set for the driver, so its resolver's answers are given here.
func TestAnSRVStringFindsItsHostsAndOptions(t *testing.T) {
	resolver := *dns.DefaultResolver
	t.Cleanup(func() { *dns.DefaultResolver = resolver })
	dns.DefaultResolver.LookupTXT = func(string) ([]string, error) { return []string{"replicaSet=atlas&authSource=admin"}, nil }
	dns.DefaultResolver.LookupSRV = func(_, _, name string) (string, []*net.SRV, error) {
		if name != "cluster.example.com" {
			return "", nil, &net.DNSError{Err: "no such host", Name: name}
		}
		return "", []*net.SRV{{Target: "a.example.com.", Port: 1}}, nil
	}

	address, err := Connection{String: "mongodb+srv://cluster.example.com/shop", Username: "u", Password: "p@ss"}.Resolve()
	Check(t, err)
	settings, err := address.clientOptions()
	Check(t, err)
	Equal(t, []string{"a.example.com:1", "atlas", "admin", "p@ss"}, append(settings.Hosts, *settings.ReplicaSet, settings.Auth.AuthSource, settings.Auth.Password))
	Equal(t, true, settings.TLSConfig != nil)
	Equal(t, []string{"snappy"}, settings.Compressors)

	address.setOption("compressors", "none")
	settings, err = address.clientOptions()
	Check(t, err)
	Equal(t, []string{"none"}, settings.Compressors)

	address.hosts = "typo.example.com"
	_, err = address.clientOptions()
	Contains(t, err.Error(), "SRV record of typo.example.com", "DNS")
}
