package model

import "context"

type earlyTurnKey struct{}

// WithEarlyTurn returns the context for a Permit that is asked only so that other replicas have time for their turns.
func WithEarlyTurn(ctx context.Context) context.Context {
	return context.WithValue(ctx, earlyTurnKey{}, true)
}

// IsEarlyTurn reports whether a Permit with this context can wait at no risk. It is asked again once the restart is due.
func IsEarlyTurn(ctx context.Context) bool { return ctx.Value(earlyTurnKey{}) != nil }
