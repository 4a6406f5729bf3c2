import { cancel } from './cancel';
import { experiment } from './experiment';
import { intervene } from './intervene';
import { order } from './order';
import { place } from './place';
import { seed } from './seed';
import { setOutage } from './set-outage';
import { setTraffic } from './set-traffic';
import { state } from './state';

export const demo = { state, seed, setTraffic, place, order, cancel, setOutage, intervene, experiment };
