package dev.stowline.internal

import dev.stowline.Act
import dev.stowline.CheckResult
import dev.stowline.Drained
import dev.stowline.EncryptionProblem
import dev.stowline.FailureClass
import dev.stowline.Link
import dev.stowline.Logger
import dev.stowline.Refusal
import dev.stowline.State
import dev.stowline.internal.ffi.LogLevel as FfiLogLevel
import dev.stowline.internal.ffi.core.ActKind as FfiActKind
import dev.stowline.internal.ffi.core.Clause as FfiClause
import dev.stowline.internal.ffi.core.Conclusion as FfiConclusion
import dev.stowline.internal.ffi.core.Drained as FfiDrained
import dev.stowline.internal.ffi.core.EncryptionProblem as FfiEncryptionProblem
import dev.stowline.internal.ffi.core.FailureClass as FfiFailureClass
import dev.stowline.internal.ffi.core.Link as FfiLink
import dev.stowline.internal.ffi.core.Refusal as FfiRefusal
import dev.stowline.internal.ffi.core.State as FfiState

// No `when` here has an `else` branch, so a new variant in Rust is a compile error until it is mapped.

internal fun State.toFfi() = when (this) {
    State.PENDING -> FfiState.PENDING
    State.IN_FLIGHT -> FfiState.IN_FLIGHT
    State.SYNCED -> FfiState.SYNCED
    State.NEEDS_REVIEW -> FfiState.NEEDS_REVIEW
    State.VOIDED -> FfiState.VOIDED
}

internal fun FfiState.toApi() = when (this) {
    FfiState.PENDING -> State.PENDING
    FfiState.IN_FLIGHT -> State.IN_FLIGHT
    FfiState.SYNCED -> State.SYNCED
    FfiState.NEEDS_REVIEW -> State.NEEDS_REVIEW
    FfiState.VOIDED -> State.VOIDED
}

internal fun FfiLink.toApi() = when (this) {
    FfiLink.UNKNOWN -> Link.UNKNOWN
    FfiLink.ONLINE -> Link.ONLINE
    FfiLink.OFFLINE -> Link.OFFLINE
    FfiLink.UNAVAILABLE -> Link.UNAVAILABLE
}

internal fun FfiFailureClass.toApi() = when (this) {
    FfiFailureClass.DUPLICATE -> FailureClass.DUPLICATE
    FfiFailureClass.VALIDATION -> FailureClass.VALIDATION
    FfiFailureClass.CONFLICT -> FailureClass.CONFLICT
    FfiFailureClass.NETWORK -> FailureClass.NETWORK
    FfiFailureClass.UNAVAILABLE -> FailureClass.UNAVAILABLE
    FfiFailureClass.AUTH -> FailureClass.AUTH
    FfiFailureClass.TIMEOUT -> FailureClass.TIMEOUT
    FfiFailureClass.SERVER5XX -> FailureClass.SERVER_5XX
    FfiFailureClass.UNRECOGNIZED -> FailureClass.UNRECOGNIZED
}

internal fun FfiDrained.toApi() = when (this) {
    FfiDrained.DONE -> Drained.DONE
    FfiDrained.TIMED_OUT -> Drained.TIMED_OUT
    FfiDrained.CREDENTIALS_REFUSED -> Drained.CREDENTIALS_REFUSED
}

internal fun FfiRefusal.toApi() = when (this) {
    FfiRefusal.SETTLED -> Refusal.SETTLED
    FfiRefusal.IN_FLIGHT -> Refusal.IN_FLIGHT
    FfiRefusal.NOT_IN_REVIEW -> Refusal.NOT_IN_REVIEW
    FfiRefusal.HELD_BY_SERVER -> Refusal.HELD_BY_SERVER
    FfiRefusal.MAY_BE_ON_SERVER -> Refusal.MAY_BE_ON_SERVER
    FfiRefusal.NEVER_SENT -> Refusal.NEVER_SENT
}

internal fun FfiEncryptionProblem.toApi() = when (this) {
    FfiEncryptionProblem.MISSING_KEY -> EncryptionProblem.MISSING_KEY
    FfiEncryptionProblem.MISSING_RESCUE_KEY -> EncryptionProblem.MISSING_RESCUE_KEY
    FfiEncryptionProblem.WRONG_KEY -> EncryptionProblem.WRONG_KEY
    FfiEncryptionProblem.KEY_FILE_LOST -> EncryptionProblem.KEY_FILE_LOST
    FfiEncryptionProblem.STORE_IN_USE -> EncryptionProblem.STORE_IN_USE
}

internal fun FfiActKind.toApi() = when (this) {
    FfiActKind.RETRY -> Act.Kind.RETRY
    FfiActKind.CONFIRM -> Act.Kind.CONFIRM
    FfiActKind.VOID -> Act.Kind.VOID
    FfiActKind.REPLACE -> Act.Kind.REPLACE
    FfiActKind.SEND_FOR -> Act.Kind.SEND_FOR
    FfiActKind.VOID_ATTACHMENT -> Act.Kind.VOID_ATTACHMENT
}

internal fun FfiClause.toApi() = when (this) {
    FfiClause.PROBE -> CheckResult.Clause.PROBE
    FfiClause.ACCEPTS -> CheckResult.Clause.ACCEPTS
    FfiClause.RESEND -> CheckResult.Clause.RESEND
    FfiClause.CLASH -> CheckResult.Clause.CLASH
    FfiClause.REJECTION -> CheckResult.Clause.REJECTION
    FfiClause.BAD_TOKEN -> CheckResult.Clause.BAD_TOKEN
    FfiClause.CATALOG -> CheckResult.Clause.CATALOG
}

internal fun FfiConclusion.toApi() = when (this) {
    FfiConclusion.KEPT -> CheckResult.Conclusion.KEPT
    FfiConclusion.BROKEN -> CheckResult.Conclusion.BROKEN
    FfiConclusion.UNPROVEN -> CheckResult.Conclusion.UNPROVEN
}

internal fun FfiLogLevel.toApi() = when (this) {
    FfiLogLevel.INFO -> Logger.Level.INFO
    FfiLogLevel.WARNING -> Logger.Level.WARNING
    FfiLogLevel.ERROR -> Logger.Level.ERROR
}
