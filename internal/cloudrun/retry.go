package cloudrun

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"cloud.google.com/go/auth"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	requestTimeout = 30 * time.Second
	tries          = 5
	firstDelay     = 200 * time.Millisecond
	// Google's quotas are counted by the minute.
	longestDelay = time.Minute
)

// retry sends a request that only reads, until it is answered or has had its tries.
func retry(ctx context.Context, read func(context.Context) error) error {
	for try := 1; ; try++ {
		err := timed(ctx, read)
		if !passing(err) || try == tries {
			return err
		}
		if err := sleep(ctx, delay(err, try)); err != nil {
			return err
		}
	}
}

func timed(ctx context.Context, send func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return send(ctx)
}

// busy is an HTTP answer of 429 or 5xx.
type busy struct{ status, retryAfter string }

func (b busy) Error() string { return "it answered " + b.status }

func isBusy(code int) bool {
	return code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
}

// passing reports whether the same request may fare better later.
func passing(err error) bool {
	if refused, ok := errors.AsType[*auth.Error](err); ok {
		return refused.Temporary()
	}
	return errors.As(err, new(busy)) || status.Code(err) == codes.ResourceExhausted || unanswered(err)
}

// unanswered reports whether Cloud Run may have carried out the request that ended in this error.
func unanswered(err error) bool {
	answer, fromGRPC := status.FromError(err)
	switch answer.Code() {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Internal, codes.DataLoss:
		return true
	case codes.Unknown:
		return fromGRPC || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	}
	return false
}

// delay is what the server asked for, or else doubles with each try.
func delay(err error, try int) time.Duration {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return min(info.RetryDelay.AsDuration(), longestDelay)
		}
	}
	if answer, ok := errors.AsType[busy](err); ok {
		if seconds, err := strconv.Atoi(answer.retryAfter); err == nil {
			return min(time.Duration(seconds)*time.Second, longestDelay)
		}
		if date, err := http.ParseTime(answer.retryAfter); err == nil {
			return min(time.Until(date), longestDelay)
		}
	}
	return firstDelay << (try - 1)
}

func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	return ctx.Err()
}
