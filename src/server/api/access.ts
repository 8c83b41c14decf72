/** What the caller may do. Off loopback, a caller with no valid token gets 401 in place of this. */
export interface AccessView {
  /** The request's token is the server's, so the caller may steer. */
  readonly token_valid: boolean;
  /** Reading needs the token too. */
  readonly token_required: boolean;
}
