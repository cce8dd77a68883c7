package main

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/leakguard/go-leakguard/internal/testrig/zoo"
)

func grpcPerCall() zoo.Case {
	return zoo.Case{
		Name:  "grpc",
		About: "each call dials a gRPC connection; a busier caller keeps one to the same server",
		Serve: func(listener net.Listener) error {
			server := grpc.NewServer()
			healthpb.RegisterHealthServer(server, health.NewServer())
			return server.Serve(listener)
		},
		Setup: func(e *zoo.Env) error {
			plaintext := grpc.WithTransportCredentials(insecure.NewCredentials())
			shared, err := grpc.NewClient(e.Peer, plaintext)
			e.Garbage(garbage)
			e.Every(10*time.Second, func(ctx context.Context) error { return probePlugin(ctx, e.Peer, plaintext) })
			e.Every(time.Second, func(ctx context.Context) error { return heartbeat(ctx, shared) })
			return err
		},
	}
}

func probePlugin(ctx context.Context, address string, options ...grpc.DialOption) error {
	conn, err := grpc.NewClient(address, options...) //zoo:guilty
	if err != nil {
		return err
	}
	_, err = healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{})
	return err
}

//zoo:innocent
func heartbeat(ctx context.Context, conn *grpc.ClientConn) error {
	_, err := healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{})
	return err
}
