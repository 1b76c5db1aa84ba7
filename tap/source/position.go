package source

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// LogPosition is how far a change stream has been read: through the event or
// high-water mark with this Token or, with no token, through all of Time.
// The zero value is no position.
type LogPosition struct {
	Time  bson.Timestamp
	Token string
}

// A MongoDB token is hex: 82, the cluster time, the token's version, and more.
const (
	timeMarker   = "82"
	timeEnd      = 18
	versionEnd   = 22
	minOtherSize = 26 // longer than an ObjectId
)

// ParseToken reads the _data of a resume token. DocumentDB's hold no time that we can read.
func ParseToken(token string) (LogPosition, error) {
	decoded, err := hex.DecodeString(token)
	switch {
	case err == nil && strings.HasPrefix(token, timeMarker) && len(token) >= minOtherSize:
		at := bson.Timestamp{T: binary.BigEndian.Uint32(decoded[1:]), I: binary.BigEndian.Uint32(decoded[5:])}
		return LogPosition{at, strings.ToUpper(token)}, nil
	case err == nil && strings.HasPrefix(token, "01") && len(token) >= minOtherSize:
		return LogPosition{Token: token}, nil
	}
	return LogPosition{}, fmt.Errorf("%.80q is not a resume token", token)
}

// Before returns the position from which every event of this second, or later, is read.
func Before(moment time.Time) LogPosition {
	return LogPosition{Time: bson.Timestamp{T: uint32(min(max(moment.Unix()-1, 1), math.MaxUint32-1)), I: math.MaxUint32}}
}

// IsZero reports whether there is no position.
func (p LogPosition) IsZero() bool { return p == LogPosition{} }

// Opaque reports whether only the server can order the token, so that a stream
// must resume from it, on the collection that it came from.
func (p LogPosition) Opaque() bool { return p.Token != "" && !strings.HasPrefix(p.Token, timeMarker) }

// Wall returns the position's time to the second.
func (p LogPosition) Wall() time.Time { return time.Unix(int64(p.Time.T), 0).UTC() }

// Start returns the cluster time at which a stream sees all that follows the position.
func (p LogPosition) Start() bson.Timestamp {
	switch {
	case p.Token != "":
		return p.Time // a transaction's events share one time
	case p.Time.I == math.MaxUint32:
		return bson.Timestamp{T: p.Time.T + 1}
	default:
		return bson.Timestamp{T: p.Time.T, I: p.Time.I + 1}
	}
}

// Covers reports whether the event at this position has been read. Tokens of
// different versions do not compare, so an upgrade replays one cluster time.
func (p LogPosition) Covers(event LogPosition) bool {
	switch {
	case p.Opaque():
		return false
	case p.Time != event.Time:
		return event.Time.Before(p.Time)
	case p.Token == "":
		return true
	}
	return !event.Opaque() && p.Token[timeEnd:versionEnd] == event.Token[timeEnd:versionEnd] && event.Token <= p.Token
}

// Advance returns the later of p and a position that its stream has reached.
func (p LogPosition) Advance(reached LogPosition) LogPosition {
	switch {
	case reached.Opaque() && (p.Opaque() || !reached.Time.Before(p.Time)), reached.Time.After(p.Time):
		return reached
	case reached.Time == p.Time && p.Token != "" && (reached.Token == "" || reached.Token > p.Token) && !reached.IsZero():
		return reached
	}
	return p
}

// highWaterMarks holds, for each version of tokens, what follows it in one that stands for no event.
var highWaterMarks = map[string]string{"2B02": "29296E04", "2B04": "29296E1404"}

// WithoutKey returns the position just before the events of p's time, if p's
// token is an event's. Such a token spells out the document's _id and shard key.
func (p LogPosition) WithoutKey() LogPosition {
	if p.Token == "" || p.Opaque() {
		return p
	}
	if rest, known := highWaterMarks[p.Token[timeEnd:versionEnd]]; known {
		return LogPosition{p.Time, p.Token[:versionEnd] + rest}
	}
	return LogPosition{Time: previous(p.Time)}
}

func previous(at bson.Timestamp) bson.Timestamp {
	if at.I == 0 {
		return bson.Timestamp{T: at.T - 1, I: math.MaxUint32}
	}
	return bson.Timestamp{T: at.T, I: at.I - 1}
}

// Earlier reports whether a stream must start before q's to serve p.
func (p LogPosition) Earlier(q LogPosition) bool { return p != q && p.Advance(q) == q }
