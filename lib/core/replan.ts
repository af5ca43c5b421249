/** The record has moved on from what a step was given. Not a failure: Plan decides what is left to do. */
export class Replan extends Error {}
