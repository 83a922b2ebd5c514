package endpoint

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// Status is the HTTP status of a request that did not succeed.
type Status int

// NoAnswer stands for a reply that did not come, or could not be read.
const NoAnswer Status = 0

// Refused means that the request has had no effect, and will have none.
func (s Status) Refused() bool { return s != NoAnswer && s < http.StatusInternalServerError }

// Throttled means that the request was refused only for its rate.
func (s Status) Throttled() bool { return s == http.StatusTooManyRequests }

// Passing means that the same request may fare better later. It does not say that a write is safe to send again.
func (s Status) Passing() bool { return !s.Refused() || s.Throttled() }

// ErrUnreadable is the cause when a reply claims success and cannot be decoded, which is as good as none.
var ErrUnreadable = errors.New("its reply cannot be read")

// Failure is an answer other than success, or the lack of one.
type Failure struct {
	Service Service
	Status
	Message string
	// Remedy replaces the usual one for the status.
	Remedy string
	// Wait is the pause that the service asked for.
	Wait time.Duration
}

func (f *Failure) Error() string {
	remedy := "change the declaration or the account as that message asks, and run again"
	switch {
	case f.Status == NoAnswer:
		return fmt.Sprintf("no answer came from %s (%s): check the worker's network and %s", f.Service.Name, f.Message, f.Service.Setting)
	case f.Passing():
		remedy = "run again later"
	case f.Status/100 == 3:
		remedy = "check the worker's " + f.Service.Setting
	case f.Status == http.StatusUnauthorized, f.Status == http.StatusForbidden, f.Status == http.StatusNotFound:
		remedy = "check the name, and that " + f.Service.Token + " has the permission for this"
	}
	return fmt.Sprintf("%s answered %d (%s): %s", f.Service.Name, f.Status, f.Message, cmp.Or(f.Remedy, remedy))
}

// Unanswered is the failure of a request that the service may or may not have carried out.
func (s Service) Unanswered(cause error) *Failure {
	return &Failure{Service: s, Message: WithoutURL(cause).Error()}
}

// Answered is the failure that a reply stands for. Without a message, it has the status's own name.
func (s Service) Answered(status int, message string) *Failure {
	return &Failure{Service: s, Status: Status(status), Message: cmp.Or(message, http.StatusText(status))}
}
