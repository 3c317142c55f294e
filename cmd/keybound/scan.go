package main

type scanCmd struct{}
