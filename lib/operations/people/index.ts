import { create } from './create';
import { remove } from './delete';
import { link } from './link';
import { list } from './list';
import { me } from './me';
import { changePassword, setPassword } from './set-password';
import { setRole } from './set-role';

export const people = { me, list, create, setRole, setPassword, changePassword, link, delete: remove };
