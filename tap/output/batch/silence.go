package batch

import (
	"context"
	"net"
	"net/http"
	"time"
)

// s3Patience is how long a request to S3 may move no byte before it is sent again.
const s3Patience = time.Minute

// boundSilence fails a request once no byte has moved either way for so long.
// A timeout on the whole request would end a large upload over a narrow link.
func boundSilence(transport *http.Transport, patience time.Duration) {
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		connection, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return impatientConn{connection, patience}, nil
	}
}

// impatientConn moves both deadlines on with each read and write, since the
// read of the response is already waiting while the body goes out.
type impatientConn struct {
	net.Conn
	patience time.Duration
}

func (c impatientConn) Read(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience))
	return c.Conn.Read(data)
}

func (c impatientConn) Write(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience))
	return c.Conn.Write(data)
}
