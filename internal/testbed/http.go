package testbed

import (
	"fmt"
	"io"
	"net/http"
)

// newClient uses no proxy, and leaves no connection open after a test.
func newClient() (*http.Client, *http.Transport) {
	transport := &http.Transport{DisableKeepAlives: true}
	return &http.Client{Transport: transport, Timeout: patience}, transport
}

// exchange returns an error for any status but a success, and the status too if there was an answer.
func exchange(client *http.Client, request *http.Request) (status int, body []byte, err error) {
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", request.Method, request.URL, response.Status, body)
	}
	return response.StatusCode, body, err
}
