package dev.stowline.internal

import dev.stowline.Act
import dev.stowline.AttachmentStatus
import dev.stowline.CatalogProgress
import dev.stowline.CatalogStatus
import dev.stowline.CheckResult
import dev.stowline.Document
import dev.stowline.Failure
import dev.stowline.Handover
import dev.stowline.Imported
import dev.stowline.Receipt
import dev.stowline.RefusedReading
import dev.stowline.Signoff
import dev.stowline.StreamStatus
import dev.stowline.Summary
import dev.stowline.UnreflectedDocument
import dev.stowline.WaitReason
import dev.stowline.Warning
import dev.stowline.internal.ffi.LocalizedDocument
import dev.stowline.internal.ffi.LocalizedHandover
import dev.stowline.internal.ffi.LocalizedSummary
import dev.stowline.internal.ffi.LocalizedUnreflectedDocument
import dev.stowline.internal.ffi.core.Act as FfiAct
import dev.stowline.internal.ffi.core.AttachmentStatus as FfiAttachmentStatus
import dev.stowline.internal.ffi.core.CatalogStatus as FfiCatalogStatus
import dev.stowline.internal.ffi.core.CheckResult as FfiCheckResult
import dev.stowline.internal.ffi.core.Failure as FfiFailure
import dev.stowline.internal.ffi.core.Imported as FfiImported
import dev.stowline.internal.ffi.core.Receipt as FfiReceipt
import dev.stowline.internal.ffi.core.RefusedReading as FfiRefusedReading
import dev.stowline.internal.ffi.core.StreamStatus as FfiStreamStatus
import dev.stowline.internal.ffi.core.WaitReason as FfiWaitReason
import dev.stowline.internal.ffi.core.Warning as FfiWarning

// Maps the generated types to the public API's results.

internal fun FfiReceipt.toApi() = Receipt(docNo, seq, isRepeat = repeat, state.toApi())

internal fun FfiAct.toApi() = Act(docNo, act.toApi(), Signoff(who, why, notOnServer), at)

internal fun FfiImported.toApi() = Imported(added.toInt(), alreadyHere.toInt(), clashes)

internal fun FfiCheckResult.toApi() = CheckResult(clause.toApi(), conclusion.toApi(), explanation)

internal fun FfiRefusedReading.toApi() = RefusedReading(index.toInt(), cause)

internal fun FfiStreamStatus.toApi() = StreamStatus(
    name = name,
    lastSeq = lastSeq,
    confirmedSeq = confirmedSeq,
    stored = ring.stored,
    capacity = ring.capacity,
    earliestTs = ring.earliestTs,
    coversMs = ring.coversMs,
    dropped = dropped,
    conflicts = conflicts,
)

internal fun FfiCatalogStatus.toApi() = CatalogStatus(
    name = name,
    hasCopy = version != null,
    rowCount = rowCount,
    currentAt = currentAt,
    ageMs = ageMs,
    progress = progress?.let { CatalogProgress(it.rowCount, it.expectedRowCount) },
    failure = failure?.toApi(),
)

internal fun LocalizedUnreflectedDocument.toApi() = UnreflectedDocument(document.toApi(), payload)

internal fun LocalizedHandover.toApi() = Handover(
    message = sentence,
    isComplete = isComplete,
    onServer = onServer.toInt(),
    missing = missing.map { it.toApi() },
    wasChecked = checked,
    lost = lost.toInt(),
    isDamaged = damaged,
    missingCount = missingCount.toInt(),
)

internal fun LocalizedDocument.toApi() = with(document) {
    Document(
        docNo = docNo,
        seq = seq,
        kind = kind,
        state = state.toApi(),
        label = label,
        sentence = sentence,
        key = key,
        orderKeys = orderKeys,
        operator = operator,
        createdAt = createdAt,
        occurredAt = occurredAt,
        replaces = replaces,
        attempts = attempts.toInt(),
        isInDoubt = inDoubt,
        isHeld = held,
        failure = failure?.toApi(),
        reply = reply,
        waitsFor = waitsFor?.toApi(),
        attachments = attachments.map { it.toApi() },
        isUnresolved = unresolved,
    )
}

internal fun LocalizedSummary.toApi() = with(summary) {
    Summary(
        message = banner,
        pending = pending.toInt(),
        inFlight = inFlight.toInt(),
        synced = synced.toInt(),
        needsReview = needsReview.toInt(),
        held = held.toInt(),
        voided = voided.toInt(),
        unconfirmedReadings = unconfirmedReadings,
        oldestWaitingAt = oldestWaitingAt,
        link = link.toApi(),
        clockSkewMs = clockSkewMs,
        lastFailure = lastFailure?.let { Failure(it.`class`.toApi(), it.detail, it.at) },
        warnings = warnings.zip(warningMessages, FfiWarning::toApi),
        blocked = blocked.toInt(),
        awaitingSignIn = awaitingSignIn.toInt(),
        backendMessage = backendMessage,
        awaitingAttachments = awaitingAttachments.toInt(),
        pendingAttachments = pendingAttachments.toInt(),
        attachmentsInReview = attachmentsInReview.toInt(),
    )
}

private fun FfiFailure.toApi() = Failure(`class`.toApi(), reason)

private fun FfiAttachmentStatus.toApi() = AttachmentStatus(
    name = name,
    fileName = fileName,
    mediaType = mediaType,
    size = size.toLong(),
    uploadedBytes = uploadedBytes.toLong(),
    state = state.toApi(),
    failure = failure?.toApi(),
)

private fun FfiWarning.toApi(message: String) = when (this) {
    is FfiWarning.StoreDamaged -> Warning(Warning.Kind.STORE_DAMAGED, message, documentCount = lostAtLeast.toInt())
    is FfiWarning.DiskFull -> Warning(Warning.Kind.DISK_FULL, message)
    is FfiWarning.HistoryLost -> Warning(Warning.Kind.HISTORY_LOST, message, documentCount = documents.toInt())
    is FfiWarning.OverCapacity -> Warning(Warning.Kind.OVER_CAPACITY, message)
    is FfiWarning.CredentialsRefused -> Warning(Warning.Kind.CREDENTIALS_REFUSED, message, operator)
    is FfiWarning.BackendFault -> Warning(Warning.Kind.BACKEND_FAULT, message)
    is FfiWarning.MeteredNetwork -> Warning(Warning.Kind.METERED_NETWORK, message)
    is FfiWarning.Backlog -> Warning(Warning.Kind.BACKLOG, message)
    is FfiWarning.ClockSkew -> Warning(Warning.Kind.CLOCK_SKEW, message)
    is FfiWarning.UntrustedCertificate -> Warning(Warning.Kind.UNTRUSTED_CERTIFICATE, message)
    is FfiWarning.CertificateDate -> Warning(Warning.Kind.CERTIFICATE_DATE, message)
    is FfiWarning.ReadingsDropped -> Warning(Warning.Kind.READINGS_DROPPED, message)
}

private fun FfiWaitReason.toApi() = when (this) {
    is FfiWaitReason.Turn -> WaitReason(WaitReason.Kind.TURN)
    is FfiWaitReason.Signal -> WaitReason(WaitReason.Kind.SIGNAL)
    is FfiWaitReason.Backend -> WaitReason(WaitReason.Kind.BACKEND)
    is FfiWaitReason.BackendFault -> WaitReason(WaitReason.Kind.BACKEND_FAULT)
    is FfiWaitReason.SignIn -> WaitReason(WaitReason.Kind.SIGN_IN, operator = operator)
    is FfiWaitReason.Document -> WaitReason(WaitReason.Kind.DOCUMENT, docNo = docNo)
    is FfiWaitReason.Attachments -> WaitReason(WaitReason.Kind.ATTACHMENTS)
    is FfiWaitReason.Predecessor -> WaitReason(WaitReason.Kind.PREDECESSOR, docNo = docNo)
    is FfiWaitReason.Clock -> WaitReason(WaitReason.Kind.CLOCK)
    is FfiWaitReason.Certificate -> WaitReason(WaitReason.Kind.CERTIFICATE)
}
