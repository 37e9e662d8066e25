"""Adds and removes files and channels."""

from contextlib import closing

from shotsift.api.calls.base import Calls
from shotsift.api.intake.adding import add_request
from shotsift.api.intake.checks import checked_request
from shotsift.api.intake.listing import ACTIVE, is_on, list_intakes
from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.storage.lease_store import LeaseStore
from shotsift.storage.request_store import Requests, editing_requests, read_requests
from shotsift.v1 import intake_pb2 as pb


class IntakeCalls(Calls):
    def AddSource(self, request: pb.AddSourceRequest) -> pb.AddSourceResponse:
        new = checked_request(request, self.wiring.allowance)
        with self._lease_store() as store, editing_requests(store) as requests:
            was_under_way = add_request(requests, new, self._intakes(store, requests))
            stored = {new.intake.id: requests[new.intake.id]}
            return pb.AddSourceResponse(
                intake=self._intakes(store, stored)[0], was_under_way=was_under_way
            )

    def ListIntake(self, request: pb.ListIntakeRequest) -> pb.ListIntakeResponse:
        allowance = self.wiring.allowance
        with self._lease_store() as store:
            return pb.ListIntakeResponse(
                intakes=self._intakes(store, read_requests(store)),
                allowed_folders=allowance.folders.shown,
                allowed_hosts=allowance.hosts.names,
                allows_removal=allowance.allows_removal,
            )

    def RemoveSource(self, request: pb.RemoveSourceRequest) -> pb.RemoveSourceResponse:
        from shotsift.api.intake import removing
        from shotsift.api.intake.targets import target_of

        if request.action == request.ERASE:
            return self._erase(request)
        if request.action not in (request.STOP, request.FORGET):
            raise BadInputError("the action must be STOP, FORGET or ERASE")
        with self._lease_store() as store, editing_requests(store) as requests:
            target = target_of(request, requests, self.wiring.allowance.folders)
            named = removing.requests_named(target, self._intakes(store, requests))
            if request.action == request.FORGET:
                removing.check_ended(named)
            if request.dry_run:
                return pb.RemoveSourceResponse(intakes=named)
            removing.stop(requests, named)
            ids = {intake.id for intake in named}
            after = [intake for intake in self._intakes(store, requests) if intake.id in ids]
            for request_id in ids if request.action == request.FORGET else ():
                del requests[request_id]
            return pb.RemoveSourceResponse(intakes=after)

    def _erase(self, request: pb.RemoveSourceRequest) -> pb.RemoveSourceResponse:
        from shotsift.api.intake import removing
        from shotsift.api.intake.targets import target_of

        allowance = self.wiring.allowance
        if not allowance.allows_removal:
            raise BadInputError("removal is not allowed; the operator can set --allow-removal")
        with self._lease_store() as store:
            requests = read_requests(store)
            target = target_of(request, requests, allowance.folders)
            intakes = self._intakes(store, requests)
            removing.check_ended([i for i in intakes if i.state in ACTIVE and target.is_fed_by(i)])
            covered = [intake for intake in intakes if target.covers(intake)]
            _, answer = removing.plan_erasure(request, target, allowance, self.whole.snapshot())
            if not (answer.sources or answer.sources_with_copies or covered):
                raise NotFoundError(f"{target}: not in the index")
            if not request.dry_run:
                with self._writers() as shards:
                    answer = removing.erase(shards, request, target, allowance)
                    self.wiring.clean_footage(shards)
                    if not target.path:
                        removing.bar_late_shots(shards, target.on, states := store.states())
                        for name in (name for name in states if is_on(name, target.on)):
                            store.forget(name)
                with editing_requests(store) as requests:
                    for intake in covered:
                        # Unless it has been asked for again meanwhile.
                        if (
                            now := requests.get(intake.id)
                        ) and now.intake.asked_at == intake.asked_at:
                            del requests[intake.id]
        answer.intakes.extend(covered)
        return answer

    def _lease_store(self) -> closing[LeaseStore]:
        return closing(LeaseStore(self.wiring.open_catalog("roster")))

    def _intakes(self, store: LeaseStore, requests: Requests) -> list[pb.Intake]:
        return list_intakes(requests, store.states(), self.whole.snapshot(), self.wiring.allowance)
