package gateway

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/sctf/sctf/internal/iampolicy"
)

// Error is an AWS error. The gateway writes it in the service's protocol.
type Error struct {
	Status  int
	Code    string
	Message string
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Errorf builds an Error.
func Errorf(status int, code, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// NotEmulated refuses something that the local AWS does not offer. No SDK retries it.
func NotEmulated(what string) *Error {
	return Errorf(http.StatusBadRequest, "NotEmulated",
		"sctf local does not emulate %s and never calls real AWS: start an emulator such as moto and pass --aws-endpoint URL", what)
}

// Failure is an error that each protocol spells in its own way.
type Failure int

// The failures that every service shares.
const (
	Denied Failure = iota
	Throttled
	Unavailable
	Internal
	unknownKey
	badSignature
	expiredToken
)

func (f Failure) Error() string {
	return [...]string{
		Denied:       "Access Denied",
		Throttled:    "Rate exceeded",
		Unavailable:  "Service is unavailable. Please try again.",
		Internal:     "We encountered an internal error. Please try again.",
		unknownKey:   "The security token included in the request is invalid.",
		badSignature: "The request signature we calculated does not match the signature you provided.",
		expiredToken: "The security token included in the request is expired",
	}[f]
}

type spelling struct {
	status int
	code   string
}

// spellings has a column for each Protocol, in the order of their declaration.
var spellings = map[Failure][5]spelling{
	Denied:       {{400, "AccessDeniedException"}, {403, "AccessDenied"}, {403, "UnauthorizedOperation"}, {403, "AccessDeniedException"}, {403, "AccessDenied"}},
	Throttled:    {{400, "ThrottlingException"}, {400, "Throttling"}, {503, "RequestLimitExceeded"}, {429, "TooManyRequestsException"}, {503, "SlowDown"}},
	Unavailable:  {{503, "ServiceUnavailable"}, {503, "ServiceUnavailable"}, {503, "Unavailable"}, {503, "ServiceUnavailable"}, {503, "ServiceUnavailable"}},
	Internal:     {{500, "InternalFailure"}, {500, "InternalFailure"}, {500, "InternalError"}, {500, "InternalFailure"}, {500, "InternalError"}},
	unknownKey:   {{400, "UnrecognizedClientException"}, {403, "InvalidClientTokenId"}, {401, "AuthFailure"}, {403, "UnrecognizedClientException"}, {403, "InvalidAccessKeyId"}},
	badSignature: {{400, "InvalidSignatureException"}, {403, "SignatureDoesNotMatch"}, {401, "AuthFailure"}, {403, "InvalidSignatureException"}, {403, "SignatureDoesNotMatch"}},
	expiredToken: {{400, "ExpiredTokenException"}, {403, "ExpiredToken"}, {400, "RequestExpired"}, {403, "ExpiredTokenException"}, {400, "ExpiredToken"}},
}

func (p Protocol) asError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	failure := Internal
	if f, ok := errors.AsType[Failure](err); ok {
		failure = f
	} else if _, ok := errors.AsType[*iampolicy.DeniedError](err); ok {
		failure = Denied
	}
	s := spellings[failure][p]
	return &Error{Status: s.status, Code: s.code, Message: err.Error()}
}
