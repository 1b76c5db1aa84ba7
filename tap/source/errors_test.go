package source

import (
	"errors"
	"testing"

	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"

	. "tap-mongodb/singer/singertest"
)

func TestAtlasErrorsAreToldApartByTheirMessage(t *testing.T) {
	atlas := func(message string) error {
		return redact(driver.Error{Code: codeAtlas, Name: "AtlasError", Message: message})
	}
	for message, want := range map[string]int32{
		"user is not allowed to do action [find] on [shop.orders]":           codeUnauthorized,
		"(Unauthorized) not authorized on admin to execute command { a: 1 }": codeUnauthorized,
		"bad auth : Authentication failed.":                                  codeAuthenticationFailed,
		"$currentOp is not allowed in this atlas tier":                       codeAtlas,
		"Failed to parse number 'not authorized'":                            codeAtlas,
	} {
		Equal(t, want, code(atlas(message)))
	}
	Equal(t, true, errors.Is(explain(t.Context(), atlas("user is not allowed to do action [find] on [a.b]")), ErrUnauthorized))
	Equal(t, true, isRefusal(atlas("$currentOp is not allowed in this atlas tier")))
}

func TestRedactionKeepsWhatDecidesARetry(t *testing.T) {
	for code, refused := range map[int32]bool{239: true, 246: true, 272: true, 241: true, 13388: false, 11601: false} {
		err := redact(driver.Error{Code: code, Name: "Name", Message: "hunter2"})
		Equal(t, []bool{refused, !refused}, []bool{isRefusal(err), isTransient(err)})
		Contains(t, err.Error(), "(Name)")
		Lacks(t, explain(t.Context(), err).Error()+innermost(err), "hunter2")
	}
}
