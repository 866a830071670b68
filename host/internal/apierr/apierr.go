// Package apierr holds DynamoDB's error types and the wording that they share.
package apierr

import (
	"errors"
	"fmt"
)

// Code is an error's type as clients see it.
type Code string

// The error types that the server answers with.
const (
	AccessDenied                Code = "AccessDeniedException"
	ConditionalCheckFailed      Code = "ConditionalCheckFailedException"
	ExpiredIterator             Code = "ExpiredIteratorException"
	IdempotentParameterMismatch Code = "IdempotentParameterMismatchException"
	InternalServerError         Code = "InternalServerError"
	LimitExceeded               Code = "LimitExceededException"
	RequestEntityTooLarge       Code = "RequestEntityTooLargeException"
	RequestTimeout              Code = "RequestTimeoutException"
	ResourceInUse               Code = "ResourceInUseException"
	ResourceNotFound            Code = "ResourceNotFoundException"
	Serialization               Code = "SerializationException"
	TableNotFound               Code = "TableNotFoundException"
	Throttling                  Code = "ThrottlingException"
	TransactionCanceled         Code = "TransactionCanceledException"
	TrimmedDataAccess           Code = "TrimmedDataAccessException"
	UnknownOperation            Code = "UnknownOperationException"
	Validation                  Code = "ValidationException"
)

// Error is a refusal that the client is meant to read.
type Error struct {
	Code    Code
	Message string
	// Details are further members of the error's JSON object.
	Details map[string]any
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// New returns an error of the given type.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Validationf returns a ValidationException.
func Validationf(format string, args ...any) error {
	return New(Validation, format, args...)
}

// InvalidParameterf returns a ValidationException with DynamoDB's most common opening.
func InvalidParameterf(format string, args ...any) error {
	return Validationf("One or more parameter values were invalid: "+format, args...)
}

// Unsupported refuses a part of DynamoDB's API that this server does not have.
func Unsupported(what string) error {
	return Validationf("extenddb does not support %s", what)
}

// As returns the refusal in err's chain, or nil if err is a fault of the server.
func As(err error) *Error {
	refusal, _ := errors.AsType[*Error](err)
	return refusal
}

// Is reports whether err is a refusal of the given type.
func Is(err error, code Code) bool {
	refusal := As(err)
	return refusal != nil && refusal.Code == code
}
